// All inner products of one block of rows with another, summed in float.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/vector/matrix.h"

namespace braid::simd {

// Rows interleaved in panels, so that a product loads one element of many rows at once. Packing costs about
// as much as a product with 20 rows, so pack the side that is used again.
class PackedMatrix {
public:
    static constexpr size_t kPanelRows = 32;

    // One element of each row of a panel.
    struct alignas(64) Column {
        float values[kPanelRows];
    };

    PackedMatrix() = default;
    explicit PackedMatrix(MatrixView rows);

    size_t rows() const { return rows_; }
    size_t dims() const { return dims_; }
    const Column* panel_of(size_t row) const { return columns_.data() + row / kPanelRows * dims_; }
    float at(size_t row, size_t dim) const { return panel_of(row)[dim].values[row % kPanelRows]; }

private:
    std::vector<Column> columns_;
    size_t rows_ = 0;
    size_t dims_ = 0;
};

// out[i * b.rows() + j] is the inner product of a[i] and row j of b. It has the same bits whatever other
// rows `a` holds. Blocks of about 100 rows of `a` run fastest. Not cancellable.
void inner_products(MatrixView a, const PackedMatrix& b, float* out);

// The first i with the least offsets[i] + factor * values[i]; 0 if all are NaN.
uint32_t least_index(std::span<const float> values, float factor, const float* offsets);

// out = a + factor * b. `out` may be `a` or `b`.
void add_scaled(std::span<const float> a, float factor, const float* b, float* out);

// values *= factor
void scale(std::span<float> values, float factor);

}  // namespace braid::simd
