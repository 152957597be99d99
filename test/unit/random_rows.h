#pragma once

#include <cmath>
#include <numbers>

#include "core/base/random.h"
#include "core/vector/matrix.h"

namespace braid::test {

inline Matrix normal_rows(size_t rows, size_t dims, uint64_t seed) {
    Random random(seed);
    Matrix result(rows, dims);
    for (float& value : result.values()) {
        const float radius = std::sqrt(-2 * std::log(1 - random.fraction()));
        value = radius * std::cos(2 * std::numbers::pi_v<float> * random.fraction());
    }
    return result;
}

inline double plain_product(std::span<const float> a, std::span<const float> b) {
    double sum = 0;
    for (size_t i = 0; i < a.size(); ++i)
        sum += double{a[i]} * b[i];
    return sum;
}

inline double plain_squared_l2(std::span<const float> a, std::span<const float> b) {
    return plain_product(a, a) - 2 * plain_product(a, b) + plain_product(b, b);
}

}  // namespace braid::test
