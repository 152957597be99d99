// Distances and norms.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/simd/distance.h"
#include "types/vector/function.h"

namespace braid::types {
namespace {

using simd::cosine_distance;
using simd::inner_product;
using simd::l1_distance;
using simd::squared_l2;

constexpr auto kL2 = [](const auto& a, const auto& b) { return std::sqrt(squared_l2(a, b)); };
constexpr auto kSquaredL2 = [](const auto& a, const auto& b) { return squared_l2(a, b); };
constexpr auto kProduct = [](const auto& a, const auto& b) { return inner_product(a, b); };
constexpr auto kNegatedProduct = [](const auto& a, const auto& b) { return -inner_product(a, b); };
constexpr auto kCosine = [](const auto& a, const auto& b) { return cosine_distance(a, b); };
constexpr auto kL1 = [](const auto& a, const auto& b) { return l1_distance(a, b); };

// The angle between unit vectors, in half turns.
constexpr auto kSpherical = [](const auto& a, const auto& b) {
    return std::acos(std::clamp(inner_product(a, b), -1.0, 1.0)) / std::numbers::pi;
};

constexpr auto kHamming = [](const BitView& a, const BitView& b) {
    return static_cast<double>(simd::hamming_distance(a.bytes, b.bytes));
};
constexpr auto kJaccard = [](const BitView& a, const BitView& b) {
    return simd::jaccard_distance(a.bytes, b.bytes);
};

template <typename Kind, auto kMetric>
Datum distance(FunctionCallInfo fcinfo) {
    const auto [a, b] = operands<Kind>(fcinfo);
    return Float8GetDatum(kMetric(a, b));
}

template <typename Kind>
Datum norm(FunctionCallInfo fcinfo) {
    const auto view = argument<Kind>(fcinfo, 0);
    if constexpr (Element<Kind>) {
        return Float8GetDatum(std::sqrt(simd::squared_norm(view)));
    } else {
        return Float8GetDatum(std::sqrt(simd::squared_norm(view.values)));
    }
}

}  // namespace

BRAID_VECTOR_FUNCTIONS(l2_distance, distance, kL2)
BRAID_VECTOR_FUNCTIONS(l2_squared_distance, distance, kSquaredL2)
BRAID_VECTOR_FUNCTIONS(inner_product, distance, kProduct)
BRAID_VECTOR_FUNCTIONS(negative_inner_product, distance, kNegatedProduct)
BRAID_VECTOR_FUNCTIONS(cosine_distance, distance, kCosine)
BRAID_VECTOR_FUNCTIONS(l1_distance, distance, kL1)
BRAID_DENSE_FUNCTIONS(spherical_distance, distance, kSpherical)
BRAID_INSTANCE(hamming_distance, distance<Bits, kHamming>)
BRAID_INSTANCE(jaccard_distance, distance<Bits, kJaccard>)
BRAID_VECTOR_FUNCTIONS(norm, norm)

}  // namespace braid::types
