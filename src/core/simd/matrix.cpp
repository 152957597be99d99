#include "core/simd/matrix.h"

#include <algorithm>
#include <limits>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/matrix.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

// A tile's twelve sums, two operands and one broadcast fit AVX2's sixteen registers.
constexpr size_t kTileRows = 6;
constexpr size_t kTileWidth = 2 * kLanes;
static_assert(PackedMatrix::kPanelRows % kTileWidth == 0);

template <size_t kRows>
HWY_INLINE void multiply_tile(const float* a, const PackedMatrix& b, size_t first, float* out) {
    const Floats d;
    const size_t dims = b.dims();
    const PackedMatrix::Column* panel = b.panel_of(first);
    const size_t lane = first % PackedMatrix::kPanelRows;
    hn::Vec<Floats> left[kRows];
    hn::Vec<Floats> right[kRows];
#pragma GCC unroll 8
    for (size_t row = 0; row < kRows; ++row)
        left[row] = right[row] = hn::Zero(d);

    for (size_t dim = 0; dim < dims; ++dim) {
        const auto b_left = hn::Load(d, panel[dim].values + lane);
        const auto b_right = hn::Load(d, panel[dim].values + lane + kLanes);
#pragma GCC unroll 8
        for (size_t row = 0; row < kRows; ++row) {
            const auto element = hn::Set(d, a[row * dims + dim]);
            left[row] = hn::MulAdd(element, b_left, left[row]);
            right[row] = hn::MulAdd(element, b_right, right[row]);
        }
    }

    const size_t width = b.rows() - first;
#pragma GCC unroll 8
    for (size_t row = 0; row < kRows; ++row) {
        float partial[kTileWidth];
        float* target = out + row * b.rows() + first;
        float* sums = width < kTileWidth ? partial : target;
        hn::StoreU(left[row], d, sums);
        hn::StoreU(right[row], d, sums + kLanes);
        if (width < kTileWidth)
            std::copy_n(partial, width, target);
    }
}

void multiply(MatrixView a, const PackedMatrix& b, float* out) {
    for (size_t first = 0; first < b.rows(); first += kTileWidth) {
        size_t row = 0;
        for (; row + kTileRows <= a.rows; row += kTileRows)
            multiply_tile<kTileRows>(a[row].data(), b, first, out + row * b.rows());
        for (; row + 2 <= a.rows; row += 2)
            multiply_tile<2>(a[row].data(), b, first, out + row * b.rows());
        if (row < a.rows)
            multiply_tile<1>(a[row].data(), b, first, out + row * b.rows());
    }
}

uint32_t find_least(std::span<const float> values, float factor, const float* offsets) {
    const Floats d;
    const hn::RebindToSigned<Floats> di;
    auto least = hn::Set(d, std::numeric_limits<float>::infinity());
    auto places = hn::Zero(di);
    auto place = hn::Iota(di, 0);
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
        const auto score =
            hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, &values[i]), hn::LoadU(d, offsets + i));
        const auto is_less = hn::Lt(score, least);
        least = hn::IfThenElse(is_less, score, least);
        places = hn::IfThenElse(hn::RebindMask(di, is_less), place, places);
        place = hn::Add(place, hn::Set(di, kLanes));
    }
    const auto overall = hn::MinOfLanes(d, least);
    places = hn::IfThenElse(hn::RebindMask(di, hn::Eq(least, overall)), places, place);
    float best = hn::GetLane(overall);
    auto index = static_cast<uint32_t>(hn::GetLane(hn::MinOfLanes(di, places)));
    for (; i < values.size(); ++i) {
        if (const float score = factor * values[i] + offsets[i]; score < best) {
            best = score;
            index = i;
        }
    }
    return index;
}

void add_multiple(std::span<const float> a, float factor, const float* b, float* out) {
    for_each_vector<float>(a.size(), [=](auto d, size_t i) HWY_ATTR {
        hn::StoreU(hn::MulAdd(hn::Set(d, factor), hn::LoadU(d, b + i), hn::LoadU(d, &a[i])), d, out + i);
    });
}

void multiply_each(std::span<float> values, float factor) {
    for_each_vector<float>(values.size(), [=](auto d, size_t i) HWY_ATTR {
        hn::StoreU(hn::Mul(hn::Set(d, factor), hn::LoadU(d, &values[i])), d, &values[i]);
    });
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

PackedMatrix::PackedMatrix(MatrixView rows)
    : columns_((rows.rows + kPanelRows - 1) / kPanelRows * rows.dims), rows_(rows.rows), dims_(rows.dims) {
    for (size_t row = 0; row < rows_; ++row) {
        Column* panel = columns_.data() + row / kPanelRows * dims_;
        for (size_t dim = 0; dim < dims_; ++dim)
            panel[dim].values[row % kPanelRows] = rows[row][dim];
    }
}

void inner_products(MatrixView a, const PackedMatrix& b, float* out) {
    BRAID_DISPATCH(multiply)(a, b, out);
}

uint32_t least_index(std::span<const float> values, float factor, const float* offsets) {
    return BRAID_DISPATCH(find_least)(values, factor, offsets);
}

void add_scaled(std::span<const float> a, float factor, const float* b, float* out) {
    BRAID_DISPATCH(add_multiple)(a, factor, b, out);
}

void scale(std::span<float> values, float factor) {
    BRAID_DISPATCH(multiply_each)(values, factor);
}

}  // namespace braid::simd
#endif
