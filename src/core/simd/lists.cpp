#include "core/simd/lists.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/lists.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

using Floats = hn::ScalableTag<float>;
using OneFloat = hn::CappedTag<float, 1>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

HWY_INLINE void prefetch(const void* loaded, ptrdiff_t ahead) {
    __builtin_prefetch(static_cast<const char*>(loaded) + ahead);
}

float largest(std::span<const float> values, const float* weights) {
    const Floats d;
    auto most = hn::Zero(d);
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
        const auto magnitude = hn::Abs(hn::LoadU(d, &values[i]));
        most = hn::Max(most, weights != nullptr ? hn::Mul(magnitude, hn::LoadU(d, weights + i)) : magnitude);
    }
    float result = hn::GetLane(hn::MaxOfLanes(d, most));
    for (; i < values.size(); ++i)
        result = std::max(result, std::abs(values[i]) * (weights != nullptr ? weights[i] : 1));
    return result;
}

template <typename Level>
HWY_INLINE int32_t round_to(std::span<const float> values, float factor, Level* out) {
    const auto round = [&](auto d, size_t i) HWY_ATTR {
        const hn::Rebind<Level, decltype(d)> levels;
        const auto rounded = hn::NearestInt(hn::Mul(hn::LoadU(d, &values[i]), hn::Set(d, factor)));
        hn::StoreU(hn::DemoteTo(levels, rounded), levels, out + i);
        return rounded;
    };
    const hn::RebindToSigned<Floats> ints;
    auto sums = hn::Zero(ints);
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes)
        sums = hn::Add(sums, round(Floats(), i));
    int32_t sum = hn::GetLane(hn::SumOfLanes(ints, sums));
    for (; i < values.size(); ++i)
        sum += hn::GetLane(round(OneFloat(), i));
    return sum;
}

void round_words(std::span<const float> values, float factor, int16_t* out) {
    round_to(values, factor, out);
}

int32_t round_bytes(std::span<const float> values, float factor, int8_t* out) {
    return round_to(values, factor, out);
}

HWY_INLINE hn::Vec<Floats> load_words(const int16_t* words) {
    const hn::RebindToSigned<Floats> ints;
    return hn::ConvertTo(Floats(), hn::PromoteTo(ints, hn::LoadU(hn::Rebind<int16_t, Floats>(), words)));
}

void multiply_words(std::span<const float> query, const int16_t* rows, size_t count, ptrdiff_t ahead,
                    float* out) {
    const Floats d;
    const size_t dims = query.size();
    // The last elements are taken with a vector that overlaps those before it, against zeros.
    const size_t whole = dims / kLanes * kLanes;
    const bool overlaps = whole > 0 && whole < dims;
    const auto query_tail = overlaps ? hn::IfThenZeroElse(hn::FirstN(d, kLanes - (dims - whole)),
                                                          hn::LoadU(d, &query[dims - kLanes]))
                                     : hn::Zero(d);
    for (size_t row = 0; row < count; ++row, rows += dims) {
        auto even = overlaps ? hn::Mul(query_tail, load_words(rows + dims - kLanes)) : hn::Zero(d);
        auto odd = hn::Zero(d);
        size_t i = 0;
        for (; i + 2 * kLanes <= dims; i += 2 * kLanes) {
            prefetch(rows + i, ahead);
            even = hn::MulAdd(hn::LoadU(d, &query[i]), load_words(rows + i), even);
            odd = hn::MulAdd(hn::LoadU(d, &query[i + kLanes]), load_words(rows + i + kLanes), odd);
        }
        prefetch(rows + i, ahead);
        if (i < whole)
            odd = hn::MulAdd(hn::LoadU(d, &query[i]), load_words(rows + i), odd);
        float sum = hn::GetLane(hn::SumOfLanes(d, hn::Add(even, odd)));
        for (i = 0; whole == 0 && i < dims; ++i)
            sum += query[i] * rows[i];
        out[row] = sum;
    }
}

size_t estimate(const RowTermArrays& rows, ptrdiff_t ahead, const ListTerms& terms, float margin,
                float cutoff, std::span<float> sums, uint32_t* places) {
    const ListTerms list = terms;
    size_t count = 0;
    for_each_vector<float>(sums.size(), [&](auto d, size_t i) HWY_ATTR {
        prefetch(rows.biases + i, ahead);
        prefetch(rows.scales + i, ahead);
        prefetch(rows.errors + i, ahead);
        const auto product =
            hn::MulAdd(hn::LoadU(d, &sums[i]), hn::Set(d, list.sum_factor), hn::Set(d, list.sum_offset));
        const auto value = hn::MulAdd(product, hn::LoadU(d, rows.scales + i),
                                      hn::Add(hn::LoadU(d, rows.biases + i), hn::Set(d, list.base)));
        hn::StoreU(value, d, &sums[i]);
        const auto bound =
            hn::NegMulAdd(hn::LoadU(d, rows.errors + i), hn::Set(d, margin * list.error_factor), value);
        const auto is_above = hn::And(hn::Gt(bound, hn::Set(d, cutoff)), hn::Lt(bound, hn::Inf(d)));
        if (HWY_LIKELY(hn::AllTrue(d, is_above)))
            return;
        uint8_t bytes[8] = {};
        hn::StoreMaskBits(d, is_above, bytes);
        const uint32_t lanes = (1U << hn::Lanes(d)) - 1;
        for (uint32_t kept = ~(bytes[0] | bytes[1] << 8) & lanes; kept != 0; kept &= kept - 1)
            places[count++] = i + std::countr_zero(kept);
    });
    return count;
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

float largest_magnitude(std::span<const float> values, const float* weights) {
    return BRAID_DISPATCH(largest)(values, weights);
}

void round_to_words(std::span<const float> values, float factor, int16_t* out) {
    BRAID_DISPATCH(round_words)(values, factor, out);
}

int32_t round_to_bytes(std::span<const float> values, float factor, int8_t* out) {
    return BRAID_DISPATCH(round_bytes)(values, factor, out);
}

void word_products(std::span<const float> query, const int16_t* rows, size_t count, ptrdiff_t ahead,
                   float* out) {
    BRAID_DISPATCH(multiply_words)(query, rows, count, ahead, out);
}

size_t estimate_rows(const RowTermArrays& rows, ptrdiff_t ahead, const ListTerms& list, float margin,
                     float cutoff, std::span<float> sums, uint32_t* places) {
    return BRAID_DISPATCH(estimate)(rows, ahead, list, margin, cutoff, sums, places);
}

}  // namespace braid::simd
#endif
