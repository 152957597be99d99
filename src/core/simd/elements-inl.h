// What kernels share: loads of float and half elements, a loop, and a compress.
// Highway includes this once for each target, hence the toggling guard.
#if defined(BRAID_SIMD_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BRAID_SIMD_ELEMENTS_INL_H
#undef BRAID_SIMD_ELEMENTS_INL_H
#else
#define BRAID_SIMD_ELEMENTS_INL_H
#endif

#include <hwy/highway.h>

#include <array>

#include "core/base/unaligned_span.h"
#include "core/vector/half.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Calls step(d, first) for as many whole vectors as fit, and then for single lanes.
template <typename Lane, typename Step>
HWY_INLINE void for_each_vector(size_t size, Step step) {
    const hn::ScalableTag<Lane> d;
    size_t i = 0;
    for (; i + hn::Lanes(d) <= size; i += hn::Lanes(d)) {
        step(d, i);
    }
    for (; i < size; ++i) {
        step(hn::CappedTag<Lane, 1>(), i);
    }
}

// For each mask, the numbers of its lanes.
template <size_t kLanes>
constexpr auto kLanesOfMask = [] {
    std::array<std::array<uint32_t, kLanes>, size_t{1} << kLanes> table{};
    for (size_t mask = 0; mask < table.size(); ++mask) {
        for (uint32_t lane = 0, count = 0; lane < kLanes; ++lane) {
            if ((mask >> lane & 1) != 0)
                table[mask][count++] = lane;
        }
    }
    return table;
}();

// Moves the chosen 32-bit lanes to the front. On AVX2, Highway 1.0 copies its table for this at every call.
template <typename D>
HWY_INLINE hn::Vec<D> compress(D d, hn::Vec<D> lanes, hn::Mask<D> chosen) {
    if constexpr (HWY_TARGET == HWY_AVX2 && hn::MaxLanes(D()) == 8) {
        uint8_t mask[8] = {};
        hn::StoreMaskBits(d, chosen, mask);
        return hn::TableLookupLanes(lanes,
                                    hn::SetTableIndices(d, kLanesOfMask<hn::MaxLanes(D())>[mask[0]].data()));
    } else {
        return hn::Compress(lanes, chosen);
    }
}

// Fills lanes with elements of their own type.
template <typename D>
HWY_INLINE hn::Vec<D> load_lanes(D d, const uint8_t* bytes) {
    return hn::BitCast(d, hn::LoadU(hn::Repartition<uint8_t, D>(), bytes));
}

// Fills the lanes of `d`, which are float or double, with the elements from `first` on.
template <typename D, Element T>
HWY_INLINE hn::Vec<D> load_elements(D d, UnalignedSpan<T> elements, size_t first) {
    if constexpr (std::same_as<hn::TFromD<D>, double>) {
        return hn::PromoteTo(d, load_elements(hn::Rebind<float, D>(), elements, first));
    } else if constexpr (std::same_as<T, Half>) {
        const hn::Rebind<uint16_t, D> bits;
        const auto loaded = hn::LoadU(hn::Repartition<uint8_t, decltype(bits)>(), elements.bytes(first));
        return hn::PromoteTo(d, hn::BitCast(hn::Rebind<hwy::float16_t, D>(), loaded));
    } else {
        return load_lanes(d, elements.bytes(first));
    }
}

}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
