// Sparse vectors, and exact distances between two of them.
#pragma once

#include <cstdint>
#include <span>

#include "core/unaligned_span.h"

namespace braid {

// The non-zero elements of a vector. Indices count from 0, and ascend.
struct SparseView {
    int dimensions = 0;
    UnalignedSpan<int32_t> indices;
    UnalignedSpan<float> values;

    size_t size() const { return indices.size(); }
};

// Room for a sparse vector that is being made.
struct SparseBuffer {
    std::span<int32_t> indices;
    std::span<float> values;
};

// Orders as the dense vectors would be: by the elements that both have, then by size. Returns -1, 0 or 1.
int compare(const SparseView& a, const SparseView& b);

// These mean what their dense namesakes in core/simd/distance.h mean. Sums are taken in double.
double squared_l2(const SparseView& a, const SparseView& b);
double inner_product(const SparseView& a, const SparseView& b);
double cosine_distance(const SparseView& a, const SparseView& b);
double l1_distance(const SparseView& a, const SparseView& b);

}  // namespace braid
