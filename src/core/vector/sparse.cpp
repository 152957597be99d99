#include "core/vector/sparse.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/simd/distance.h"

namespace braid {
namespace {

// The value if `keep`, or else zero, without a branch.
double value_or_zero(float value, bool keep) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & -static_cast<uint32_t>(keep));
}

// Sums term(x, y) over the places where either vector is non-zero. Which of them comes next is a coin
// toss, so the merge does not branch on it.
template <typename Term>
double sum_over_union(const SparseView& a, const SparseView& b, Term term) {
    double sum = 0;
    size_t i = 0;
    size_t j = 0;
    while (i < a.size() && j < b.size()) {
        const bool in_a = a.indices[i] <= b.indices[j];
        const bool in_b = b.indices[j] <= a.indices[i];
        sum += term(value_or_zero(a.values[i], in_a), value_or_zero(b.values[j], in_b));
        i += static_cast<size_t>(in_a);
        j += static_cast<size_t>(in_b);
    }
    for (; i < a.size(); ++i) {
        sum += term(a.values[i], 0.0);
    }
    for (; j < b.size(); ++j) {
        sum += term(0.0, b.values[j]);
    }
    return sum;
}

}  // namespace

int compare(const SparseView& a, const SparseView& b) {
    const int shared = std::min(a.dimensions, b.dimensions);
    for (size_t i = 0;; ++i) {
        const int index_a = i < a.size() ? a.indices[i] : shared;
        const int index_b = i < b.size() ? b.indices[i] : shared;
        if (std::min(index_a, index_b) >= shared) {
            return static_cast<int>(a.dimensions > shared) - static_cast<int>(b.dimensions > shared);
        }
        const float x = index_a <= index_b ? a.values[i] : 0;
        const float y = index_b <= index_a ? b.values[i] : 0;
        if (x != y) {
            return x < y ? -1 : 1;
        }
    }
}

double squared_l2(const SparseView& a, const SparseView& b) {
    return sum_over_union(a, b, [](double x, double y) { return (x - y) * (x - y); });
}

double inner_product(const SparseView& a, const SparseView& b) {
    return sum_over_union(a, b, [](double x, double y) { return x * y; });
}

double cosine_distance(const SparseView& a, const SparseView& b) {
    return simd::cosine_distance(inner_product(a, b), simd::squared_norm(a.values),
                                 simd::squared_norm(b.values));
}

double l1_distance(const SparseView& a, const SparseView& b) {
    return sum_over_union(a, b, [](double x, double y) { return std::abs(x - y); });
}

}  // namespace braid
