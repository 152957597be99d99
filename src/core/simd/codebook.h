// The product quantizer's kernels: choosing codewords, and making and reading query tables.
#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::simd {

struct Codebook {
    const float* values;     // values[dim * codewords + c] is element `dim` of codeword c of dim's subvector
    const uint32_t* bounds;  // subvector s covers the dimensions from bounds[s] to bounds[s + 1]
    size_t subvectors;
    size_t codewords;  // 16 or 256
};

// Writes the nearest codeword of each subvector, one to a byte.
void choose_codewords(const Codebook& book, const float* vector, uint8_t* choices);

// One round of coordinate descent on |error|^2 + weight * <error, direction>^2.
void refine_codewords(const Codebook& book, const float* vector, const float* direction, float weight,
                      uint8_t* choices);

// table[s * codewords + c] is the inner product of codeword c with the query's subvector s.
void fill_products(const Codebook& book, const float* query, float* table);

// Codes of 4 bits are scanned in groups of rows, transposed so that one byte shuffle looks up a subvector
// for a whole group. Byte b of row r's code lies at group[b * kGroupRows + r].
inline constexpr size_t kGroupRows = 16;
// A scan reads whole vectors, so it may read this far past the last group. What is there does not matter.
inline constexpr size_t kGroupOverread = 48;
// A byte table holds round(product * factor) + kByteTableZero in 7 bits, so that two entries add in a byte.
inline constexpr int kByteTableZero = 64;

constexpr size_t byte_table_size(size_t code_bytes) {
    return 2 * 16 * ((code_bytes + 3) / 4 * 4);
}

// `table` starts as zeros. No |product * factor| may exceed kByteTableZero - 1.
void fill_byte_table(const Codebook& book, const float* query, float factor, uint8_t* table);

// Writes each row's sum of table entries, for `count` groups that lie one after another. Prefetches
// what lies `ahead` bytes past each load.
void scan_groups(const uint8_t* table, size_t code_bytes, const uint8_t* groups, size_t count,
                 ptrdiff_t ahead, float* sums);

}  // namespace braid::simd
