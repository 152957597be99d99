#include "core/simd/panel.h"

#include <algorithm>
#include <cstring>
#include <limits>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/panel.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/bytes-inl.h"

#ifndef BRAID_SIMD_PANEL_COLUMNS
#define BRAID_SIMD_PANEL_COLUMNS
namespace braid::simd {

struct PanelColumns {
    const int32_t* words;
    size_t word_count;
    size_t stride;
    const float* offsets;
    const float* scales;
};

}  // namespace braid::simd
#endif

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

using Floats = hn::RebindToFloat<Words>;
using Sums = hn::Vec<Words>;

constexpr size_t kLanes = hn::MaxLanes(Words());
// A tile's sums fill about half of the registers.
constexpr size_t kTileRows = 4;
constexpr size_t kTileVectors = kLanes == 16 ? 4 : 2;

constexpr bool is_integer(WordSum sum) {
    return sum == WordSum::byte_products || sum == WordSum::shared_bits;
}

template <WordSum kSum>
HWY_INLINE Sums add_words(Sums sums, Sums column, Sums row) {
    if constexpr (kSum == WordSum::byte_products) {
        return add_byte_products(sums, column, row);
    } else if constexpr (kSum == WordSum::shared_bits) {
        const auto shared = hn::BitCast(hn::RebindToUnsigned<Words>(), hn::And(column, row));
        return hn::Add(sums, hn::BitCast(Words(), hn::PopulationCount(shared)));
    } else {
        const auto gap = hn::Sub(hn::BitCast(Floats(), column), hn::BitCast(Floats(), row));
        const auto total = hn::BitCast(Floats(), sums);
        return hn::BitCast(Words(), kSum == WordSum::squared_differences ? hn::MulAdd(gap, gap, total)
                                                                         : hn::Add(hn::Abs(gap), total));
    }
}

template <WordSum kSum, size_t kRows, size_t kVectors>
void tile(const PanelColumns& panel, size_t first, const PanelRow* rows, float* out) {
    const int32_t* columns[kVectors];
    Sums sums[kRows][kVectors];
    HWY_UNROLL(4)
    for (size_t v = 0; v < kVectors; ++v) {
        const size_t column = first + v * kLanes;
        columns[v] =
            panel.words + column / Panel::kGroup * Panel::kGroup * panel.word_count + column % Panel::kGroup;
        HWY_UNROLL(4)
        for (size_t r = 0; r < kRows; ++r)
            sums[r][v] = hn::Set(Words(), is_integer(kSum) ? -rows[r].bias : 0);
    }
    for (size_t w = 0; w < panel.word_count; ++w) {
        HWY_UNROLL(4)
        for (size_t r = 0; r < kRows; ++r) {
            int32_t word = 0;
            std::memcpy(&word, static_cast<const std::byte*>(rows[r].words) + 4 * w, 4);
            const Sums row = hn::Set(Words(), word);
            HWY_UNROLL(4)
            for (size_t v = 0; v < kVectors; ++v)
                sums[r][v] =
                    add_words<kSum>(sums[r][v], hn::Load(Words(), columns[v] + w * Panel::kGroup), row);
        }
    }
    const Floats d;
    HWY_UNROLL(4)
    for (size_t r = 0; r < kRows; ++r) {
        HWY_UNROLL(4)
        for (size_t v = 0; v < kVectors; ++v) {
            const size_t column = first + v * kLanes;
            const auto sum = is_integer(kSum) ? hn::ConvertTo(d, sums[r][v]) : hn::BitCast(d, sums[r][v]);
            const auto scale = hn::Mul(hn::Set(d, rows[r].scale), hn::LoadU(d, panel.scales + column));
            const auto offset = hn::Add(hn::Set(d, rows[r].offset), hn::LoadU(d, panel.offsets + column));
            hn::StoreU(hn::NegMulAdd(scale, sum, offset), d, out + r * panel.stride + column);
        }
    }
}

// The strip's columns stay in the first cache while the rows pass.
template <WordSum kSum, size_t kVectors>
void strip(const PanelColumns& panel, size_t first, std::span<const PanelRow> rows, float* out) {
    size_t r = 0;
    for (; r + kTileRows <= rows.size(); r += kTileRows)
        tile<kSum, kTileRows, kVectors>(panel, first, &rows[r], out + r * panel.stride);
    for (; r < rows.size(); ++r)
        tile<kSum, 1, kVectors>(panel, first, &rows[r], out + r * panel.stride);
}

template <WordSum kSum>
void strips(const PanelColumns& panel, std::span<const PanelRow> rows, float* out) {
    size_t first = 0;
    for (; first + kTileVectors * kLanes <= panel.stride; first += kTileVectors * kLanes)
        strip<kSum, kTileVectors>(panel, first, rows, out);
    for (; first < panel.stride; first += kLanes)
        strip<kSum, 1>(panel, first, rows, out);
}

void all_pairs(WordSum sum, const PanelColumns& panel, std::span<const PanelRow> rows, float* out) {
    switch (sum) {
        case WordSum::byte_products:
            return strips<WordSum::byte_products>(panel, rows, out);
        case WordSum::shared_bits:
            return strips<WordSum::shared_bits>(panel, rows, out);
        case WordSum::squared_differences:
            return strips<WordSum::squared_differences>(panel, rows, out);
        case WordSum::absolute_differences:
            return strips<WordSum::absolute_differences>(panel, rows, out);
    }
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

void Panel::reset(size_t columns, size_t words) {
    const size_t groups = (columns + kGroup - 1) / kGroup;
    words_ = words;
    groups_.resize(std::max(groups_.size(), groups * words));
    if (groups > 0)
        std::fill_n(&groups_[(groups - 1) * words], words, Group{});
    offsets_.assign(groups * kGroup, std::numeric_limits<float>::infinity());
    scales_.assign(groups * kGroup, 0);
}

void Panel::set_column(size_t column, const void* words, float offset, float scale) {
    Group* group = &groups_[column / kGroup * words_];
    for (size_t w = 0, count = words_; w < count; ++w)
        std::memcpy(&group[w].words[column % kGroup], static_cast<const std::byte*>(words) + 4 * w, 4);
    offsets_[column] = offset;
    scales_[column] = scale;
}

void Panel::distances(WordSum sum, std::span<const PanelRow> rows, float* out) const {
    const PanelColumns columns{reinterpret_cast<const int32_t*>(groups_.data()), words_, stride(),
                               offsets_.data(), scales_.data()};
    BRAID_DISPATCH(all_pairs)(sum, columns, rows, out);
}

}  // namespace braid::simd
#endif
