// The shortest decimal digits of many floats at once.
#pragma once

#include <cstdint>

#include "core/base/unaligned_span.h"

namespace braid::simd {

// Number i is d.dddddddd times 10^exponent[i], without its sign. Zero has the exponent 0.
struct Decimals {
    static constexpr size_t kSize = 64;
    // The exponent of a number, other than zero, that is under 1e-4 or at least 1e6. It has no digits.
    static constexpr int32_t kOutOfRange = 99;

    int32_t exponent[kSize];
    uint32_t lead[kSize];
    // Four digits each, one in a byte, the first of them lowest.
    uint32_t middle[kSize];
    uint32_t last[kSize];
};

// Finds the shortest decimal that reads back as each of at most kSize values; of several, the nearest.
void shortest_decimals(UnalignedSpan<float> values, Decimals& out);

}  // namespace braid::simd
