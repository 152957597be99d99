// Each pass takes the sum and the difference of each adjacent pair, sends them to the two halves, and flips
// signs at random: the butterflies of a Hadamard transform, in a form that suits any even length.
#include "core/quantize/rotation.h"

#include <bit>
#include <numbers>
#include <utility>

#include "core/base/random.h"
#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/quantize/rotation.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace braid::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

void butterflies(const float* in, const float* factors, size_t size, float* out) {
    const hn::ScalableTag<float> d;
    const size_t half = size / 2;
    for (size_t i = 0; i < half; i += hn::Lanes(d)) {
        const auto first = hn::LoadU(d, in + 2 * i);
        const auto second = hn::LoadU(d, in + 2 * i + hn::Lanes(d));
        const auto even = hn::ConcatEven(d, second, first);
        const auto odd = hn::ConcatOdd(d, second, first);
        hn::StoreU(hn::Mul(hn::Add(even, odd), hn::LoadU(d, factors + i)), d, out + i);
        hn::StoreU(hn::Mul(hn::Sub(even, odd), hn::LoadU(d, factors + half + i)), d, out + half + i);
    }
}

}  // namespace
}  // namespace braid::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid {

// The passes read their signs from one table, this far apart.
constexpr size_t kPassOffset = 16;

// With log n passes each output depends on every input. Twice that many make the outputs look normal.
Rotation::Rotation(size_t dimensions, uint64_t seed)
    : dimensions_((dimensions + kMultiple - 1) / kMultiple * kMultiple),
      passes_(size_t{2} * std::bit_width(dimensions_)),
      factors_(dimensions_ + passes_ * kPassOffset) {
    Random random(seed);
    for (float& factor : factors_)
        factor = (random.below(2) == 0 ? 0.5F : -0.5F) * std::numbers::sqrt2_v<float>;
}

void Rotation::apply(std::vector<float>& vector) const {
    vector.resize(dimensions_);
    vector.resize(2 * dimensions_);
    float* in = vector.data();
    float* out = in + dimensions_;
    for (size_t pass = 0; pass < passes_; ++pass) {
        BRAID_DISPATCH(butterflies)(in, &factors_[pass * kPassOffset], dimensions_, out);
        std::swap(in, out);
    }
    vector.resize(dimensions_);
}

}  // namespace braid
#endif
