// What every vector, halfvec and sparsevec obeys, however it was made. `type` names one of them in errors,
// whose wording and SQLSTATE are those that applications know from pgvector.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "core/base/unaligned_span.h"
#include "core/error.h"
#include "core/simd/elementwise.h"
#include "core/vector/half.h"

namespace braid {

constexpr int kMaxDenseDimensions = 16000;
constexpr int kMaxSparseDimensions = 1000000000;
constexpr int kMaxSparseElements = 16000;

template <Element T>
constexpr const char* kDenseName = std::same_as<T, float> ? "vector" : "halfvec";
constexpr const char* kSparseName = "sparsevec";

[[noreturn]] void throw_bad_dimensions(const char* type, int64_t dimensions, int limit);
[[noreturn]] void throw_out_of_range(const char* type, std::string_view number);
// For a value that is NaN, infinite, or too large for the type.
[[noreturn]] void throw_bad_element(const char* type, float value);

inline void check_dimensions(const char* type, int64_t dimensions, int limit) {
    if (dimensions < 1 || dimensions > limit) [[unlikely]] {
        throw_bad_dimensions(type, dimensions, limit);
    }
}

void check_sparse_count(int64_t count);

// Indices must ascend, from 0 to under `dimensions`.
void check_sparse_indices(std::span<const int32_t> indices, int dimensions);

// Rounds each number to T, which must be able to hold it.
template <Element T, typename Number>
void store_elements(const char* type, UnalignedSpan<Number> numbers, T* out) {
    if (simd::elementwise<T>().convert(numbers, out)) [[likely]] {
        return;
    }
    for (size_t i = 0; i < numbers.size(); ++i) {
        if (const auto value = static_cast<float>(numbers[i]); !is_finite(T(value))) {
            throw_bad_element(type, value);
        }
    }
}

}  // namespace braid
