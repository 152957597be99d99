// Loads of float and half elements, for kernels that are written once over both.
// Highway includes this once for each target, hence the toggling guard.
#if defined(BRAID_SIMD_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BRAID_SIMD_ELEMENTS_INL_H
#undef BRAID_SIMD_ELEMENTS_INL_H
#else
#define BRAID_SIMD_ELEMENTS_INL_H
#endif

#include <hwy/highway.h>

#include "core/half.h"
#include "core/unaligned_span.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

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
