// Sparse vectors. Their distances are in core/simd/distance.h.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/unaligned_span.h"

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

}  // namespace braid
