// Kernels for scanning inverted lists. Those that take `ahead` prefetch what lies so many bytes past each
// load.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace braid::simd {

// The largest |values[i]|, times weights[i] if there are weights.
float largest_magnitude(std::span<const float> values, const float* weights = nullptr);

// out[i] = round(values[i] * factor), saturated.
void round_to_words(std::span<const float> values, float factor, int16_t* out);

// The same, in bytes. Returns their sum.
int32_t round_to_bytes(std::span<const float> values, float factor, int8_t* out);

// The query's inner products with `count` rows of words that lie one after another.
void word_products(std::span<const float> query, const int16_t* rows, size_t count, ptrdiff_t ahead,
                   float* out);

// What turns a code's sum into an estimated distance and its error:
//   estimate = base + biases[i] + scales[i] * (sums[i] * sum_factor + sum_offset)
//   error    = errors[i] * error_factor
struct RowTermArrays {
    const float* biases;
    const float* scales;
    const float* errors;
};
struct ListTerms {
    float base = 0;
    float sum_factor = 1;
    float sum_offset = 0;
    float error_factor = 0;
};

// Replaces each sum by its estimate. Writes the places of the rows for which estimate - margin * error is
// not above `cutoff`, or has overflowed, and returns how many they are.
size_t estimate_rows(const RowTermArrays& rows, ptrdiff_t ahead, const ListTerms& list, float margin,
                     float cutoff, std::span<float> sums, uint32_t* places);

}  // namespace braid::simd
