// Products of unsigned 4-bit or 8-bit codes with signed bytes. Every target gives the same integers.
//
// `dimensions` is a multiple of 64. Byte i of a 4-bit code holds element i in its low half, and element
// i + dimensions / 2 in its high half.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace braid::simd {

// The signed bytes that go with 8-bit codes must be within this, so that AVX2 does not saturate.
inline constexpr int kMaxLevelFor8Bits = 64;

// The kernels themselves, since a search calls them thousands of times.
struct CodeProducts {
    int32_t (*one)(const uint8_t* code, const int8_t* levels, size_t dimensions);
    void (*many)(std::span<const uint8_t* const> codes, const int8_t* levels, size_t dimensions,
                 int32_t* out);
};

CodeProducts code_products(int bits);

// Writes one byte for each element.
void widen_code(int bits, const uint8_t* code, size_t dimensions, uint8_t* out);

// Centres a code on zero: 2x - 15 for 4 bits, (x - 127) / 2 rounded down for 8. Returns the levels' sum.
int32_t centre_code(int bits, const uint8_t* code, size_t dimensions, int8_t* levels);

}  // namespace braid::simd
