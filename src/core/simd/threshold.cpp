#include "core/simd/threshold.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/threshold.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<float> kFloats;
constexpr size_t kLanes = hn::MaxLanes(kFloats);

size_t count(std::span<const float> values, float limit) {
    size_t total = 0;
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes)
        total += hn::CountTrue(kFloats, hn::Lt(hn::LoadU(kFloats, &values[i]), hn::Set(kFloats, limit)));
    for (; i < values.size(); ++i)
        total += values[i] < limit ? 1 : 0;
    return total;
}

size_t keep(std::span<const float> values, float limit, float* kept, uint32_t* positions) {
    const hn::RebindToUnsigned<decltype(kFloats)> integers;
    auto next_positions = hn::Iota(integers, 0);
    size_t total = 0;
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
        const auto block = hn::LoadU(kFloats, &values[i]);
        const auto is_kept = hn::Lt(block, hn::Set(kFloats, limit));
        // With a compress instruction, storing nothing is cheaper than a branch that is hard to predict.
        if (kLanes == 16 || !hn::AllFalse(kFloats, is_kept)) {
            hn::StoreU(compress(kFloats, block, is_kept), kFloats, kept + total);
            hn::StoreU(compress(integers, next_positions, hn::RebindMask(integers, is_kept)), integers,
                       positions + total);
            total += hn::CountTrue(kFloats, is_kept);
        }
        next_positions = hn::Add(next_positions, hn::Set(integers, kLanes));
    }
    for (; i < values.size(); ++i) {
        kept[total] = values[i];
        positions[total] = static_cast<uint32_t>(i);
        total += values[i] < limit ? 1 : 0;
    }
    return total;
}

float least(std::span<const float> values) {
    auto lanes = hn::Set(kFloats, std::numeric_limits<float>::infinity());
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
        lanes = hn::Min(hn::LoadU(kFloats, &values[i]), lanes);
    }
    float result = hn::GetLane(hn::MinOfLanes(kFloats, lanes));
    for (; i < values.size(); ++i)
        result = values[i] < result ? values[i] : result;
    return result;
}

size_t find_least(std::span<const float> values) {
    const float wanted = least(values);
    size_t i = 0;
    for (; i + kLanes <= values.size(); i += kLanes) {
        const intptr_t lane =
            hn::FindFirstTrue(kFloats, hn::Eq(hn::LoadU(kFloats, &values[i]), hn::Set(kFloats, wanted)));
        if (lane >= 0)
            return i + lane;
    }
    while (i < values.size() && values[i] != wanted)
        ++i;
    return i;
}

void sort_keys(std::span<uint64_t> keys) {
    const hn::ScalableTag<int64_t> d;
    constexpr size_t kKeys = hn::MaxLanes(d);
    constexpr size_t kLongest = 24 * kKeys;
    if (keys.size() > kLongest)
        return std::sort(keys.begin(), keys.end());
    std::array<int64_t, kLongest + 2 * kKeys> copy{};
    std::array<int64_t, kLongest + 2 * kKeys> places;
    std::copy(keys.begin(), keys.end(), copy.begin());
    for (size_t first = 0; first < keys.size(); first += 2 * kKeys) {
        const auto low = hn::LoadU(d, &copy[first]);
        const auto high = hn::LoadU(d, &copy[first + kKeys]);
        auto low_places = hn::Zero(d);
        auto high_places = hn::Zero(d);
        for (size_t i = 0; i < keys.size(); ++i) {
            const auto key = hn::Set(d, copy[i]);
            low_places = hn::Sub(low_places, hn::VecFromMask(d, hn::Lt(key, low)));
            high_places = hn::Sub(high_places, hn::VecFromMask(d, hn::Lt(key, high)));
        }
        hn::StoreU(low_places, d, &places[first]);
        hn::StoreU(high_places, d, &places[first + kKeys]);
    }
    for (size_t i = 0; i < keys.size(); ++i)
        keys[places[i]] = copy[i];
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

size_t count_below(std::span<const float> values, float limit) {
    return BRAID_DISPATCH(count)(values, limit);
}

size_t keep_below(std::span<const float> values, float limit, float* kept, uint32_t* positions) {
    return BRAID_DISPATCH(keep)(values, limit, kept, positions);
}

float smallest(std::span<const float> values) {
    return BRAID_DISPATCH(least)(values);
}

size_t position_of_smallest(std::span<const float> values) {
    return BRAID_DISPATCH(find_least)(values);
}

// Counting in vectors and halving is several times faster than a selection.
float find_limit(std::span<const float> values, float high, size_t least, size_t most) {
    float low = smallest(values);
    if (std::isinf(high))
        high = std::nextafter(*std::max_element(values.begin(), values.begin() + least), high);
    while (true) {
        const float middle = low / 2 + high / 2;
        if (std::isnan(middle) || middle <= low || middle >= high)
            return high;
        const size_t count = count_below(values, middle);
        if (count >= least && count <= most)
            return middle;
        (count < least ? low : high) = middle;
    }
}

void sort_distinct(std::span<uint64_t> keys) {
    BRAID_DISPATCH(sort_keys)(keys);
}

}  // namespace braid::simd
#endif
