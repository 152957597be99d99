// Decoding and scoring an inverted index's postings. Each kernel works on whole vectors, so every array must
// have kPostingsSlack elements of room past its end, and packed bytes as many 32-bit words.
#pragma once

#include <cstddef>
#include <cstdint>

namespace braid::simd {

inline constexpr size_t kPostingsSlack = 16;

// `count` numbers of `width` bits each, at most 32, from the lowest bit on. Each stands for one more.
struct PackedNumbers {
    const char* bytes;
    uint32_t width;
    size_t count;
};

void unpack(PackedNumbers numbers, uint32_t* out);
// Gives the running sums, which start from `before` and may wrap.
void unpack_sums(PackedNumbers numbers, uint32_t before, uint32_t* out);

// Rows that are being scored. Their points are whole numbers below 2^53, so sums of them are exact.
struct Candidates {
    uint32_t* docs;
    double* norms;
    double* points;
    size_t count;
};

// Adds floor(weight * (f / (f + norm))) + 1 to each row's points, or `if_absent` where its frequency f is 0.
void add_points(const Candidates& rows, const uint32_t* frequencies, double weight, double if_absent);
// Drops the rows that have no more points than this, and keeps the others in order.
void keep_above(Candidates& rows, double points);

}  // namespace braid::simd
