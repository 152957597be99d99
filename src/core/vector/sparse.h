// Sparse vectors, and exact distances between two of them.
#pragma once

#include <cstdint>

#include "core/unaligned_span.h"

namespace braid {

// The non-zero elements of a vector. Indices count from 0, and ascend.
struct SparseView {
    int dimensions = 0;
    UnalignedSpan<int32_t> indices;
    UnalignedSpan<float> values;

    size_t size() const { return indices.size(); }
};

// These mean what their dense namesakes in core/simd/distance.h mean. Sums are taken in double.
double squared_l2(const SparseView& a, const SparseView& b);
double inner_product(const SparseView& a, const SparseView& b);
double cosine_distance(const SparseView& a, const SparseView& b);
double l1_distance(const SparseView& a, const SparseView& b);

}  // namespace braid
