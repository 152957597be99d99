#include "core/simd/elementwise.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/elementwise.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

static_assert(std::endian::native == std::endian::little);

// The least magnitude that rounds to infinity, and the greatest that rounds to zero.
template <Element T>
constexpr float kOverflow = std::same_as<T, Half> ? 65520.0F : std::numeric_limits<float>::infinity();
template <Element T>
constexpr float kUnderflow = std::same_as<T, Half> ? 0x1p-25F : 0.0F;

// Rounds lanes of float or double to T, and tells whether all stayed finite.
template <typename D, Element T>
HWY_INLINE bool store_rounded(D d, hn::Vec<D> lanes, T* out) {
    if constexpr (std::same_as<hn::TFromD<D>, double>) {
        // Not every target demotes a large double to infinity.
        const bool fits = hn::AllTrue(d, hn::Lt(hn::Abs(lanes), hn::Set(d, 0x1.FFFFFFp127)));
        const hn::Rebind<float, D> floats;
        return store_rounded(floats, hn::DemoteTo(floats, lanes), out) && fits;
    } else {
        if constexpr (std::same_as<T, float>) {
            hn::StoreU(lanes, d, out);
        } else if constexpr (HWY_TARGET == HWY_EMU128) {
            // The portable target's own conversion truncates.
            float spilled[hn::MaxLanes(D())];
            hn::StoreU(lanes, d, spilled);
            std::ranges::transform(spilled, out, [](float value) { return Half(value); });
        } else {
            const hn::Rebind<uint16_t, D> bits;
            const auto halves = hn::DemoteTo(hn::Rebind<hwy::float16_t, D>(), lanes);
            hn::StoreU(hn::BitCast(bits, halves), bits, reinterpret_cast<uint16_t*>(out));
        }
        return hn::AllTrue(d, hn::Lt(hn::Abs(lanes), hn::Set(d, kOverflow<T>)));
    }
}

// Stores compute(d, first) throughout `out`, and tells whether every result is finite.
template <typename Lane, Element T, typename Compute>
HWY_INLINE bool fill(size_t size, T* out, Compute compute) {
    bool finite = true;
    for_each_vector<Lane>(
        size, [&](auto d, size_t i) HWY_ATTR { finite &= store_rounded(d, compute(d, i), out + i); });
    return finite;
}

uint64_t reverse_each_byte(uint64_t bits) {
    bits = (bits & 0x5555555555555555) << 1 | (bits >> 1 & 0x5555555555555555);
    bits = (bits & 0x3333333333333333) << 2 | (bits >> 2 & 0x3333333333333333);
    return (bits & 0x0F0F0F0F0F0F0F0F) << 4 | (bits >> 4 & 0x0F0F0F0F0F0F0F0F);
}

template <Element T>
class Kernels final : public Elementwise<T> {
public:
    bool convert(UnalignedSpan<float> in, T* out) const override { return convert_elements(in, out); }
    bool convert(UnalignedSpan<Half> in, T* out) const override { return convert_elements(in, out); }
    bool convert(UnalignedSpan<double> in, T* out) const override { return scale(in, 1, out); }

    bool convert(UnalignedSpan<int32_t> in, T* out) const override {
        return fill<float>(in.size(), out, [=](auto d, size_t i) HWY_ATTR {
            return hn::ConvertTo(d, load_lanes(hn::RebindToSigned<decltype(d)>(), in.bytes(i)));
        });
    }

    bool scale(UnalignedSpan<T> in, double factor, T* out) const override {
        return fill<double>(in.size(), out, [=](auto d, size_t i) HWY_ATTR {
            return hn::Mul(load_elements(d, in, i), hn::Set(d, factor));
        });
    }

    bool scale(UnalignedSpan<double> in, double factor, T* out) const override {
        return fill<double>(in.size(), out, [=](auto d, size_t i) HWY_ATTR {
            return hn::Mul(load_lanes(d, in.bytes(i)), hn::Set(d, factor));
        });
    }

    bool add(UnalignedSpan<T> a, UnalignedSpan<T> b, T* out) const override {
        return fill<float>(a.size(), out, [=](auto d, size_t i) HWY_ATTR {
            return hn::Add(load_elements(d, a, i), load_elements(d, b, i));
        });
    }

    bool subtract(UnalignedSpan<T> a, UnalignedSpan<T> b, T* out) const override {
        return fill<float>(a.size(), out, [=](auto d, size_t i) HWY_ATTR {
            return hn::Sub(load_elements(d, a, i), load_elements(d, b, i));
        });
    }

    bool multiply(UnalignedSpan<T> a, UnalignedSpan<T> b, T* out) const override {
        bool kept = true;
        const bool finite = fill<float>(a.size(), out, [&kept, a, b](auto d, size_t i) HWY_ATTR {
            const auto x = load_elements(d, a, i);
            const auto y = load_elements(d, b, i);
            const auto product = hn::Mul(x, y);
            const auto nonzero = hn::Gt(hn::Min(hn::Abs(x), hn::Abs(y)), hn::Zero(d));
            kept &= hn::AllFalse(d, hn::And(nonzero, hn::Le(hn::Abs(product), hn::Set(d, kUnderflow<T>))));
            return product;
        });
        return finite && kept;
    }

    void accumulate(UnalignedSpan<T> in, double* sums) const override {
        for_each_vector<double>(in.size(), [=](auto d, size_t i) HWY_ATTR {
            hn::StoreU(hn::Add(hn::LoadU(d, sums + i), load_elements(d, in, i)), d, sums + i);
        });
    }

    size_t first_difference(UnalignedSpan<T> a, UnalignedSpan<T> b) const override {
        const auto equal = [=](auto d, size_t i) HWY_ATTR {
            return hn::AllTrue(d, hn::Eq(load_elements(d, a, i), load_elements(d, b, i)));
        };
        const hn::ScalableTag<float> d;
        size_t i = 0;
        while (i + hn::Lanes(d) <= a.size() && equal(d, i)) {
            i += hn::Lanes(d);
        }
        while (i < a.size() && equal(hn::CappedTag<float, 1>(), i)) {
            ++i;
        }
        return i;
    }

    void mark_positive(UnalignedSpan<T> in, uint8_t* out) const override {
        for (size_t first = 0; first < in.size(); first += 64) {
            const size_t count = std::min<size_t>(64, in.size() - first);
            uint64_t word = 0;
            for_each_vector<float>(count, [&](auto d, size_t i) HWY_ATTR {
                uint64_t bits = 0;
                const auto positive = hn::Gt(load_elements(d, in, first + i), hn::Zero(d));
                hn::StoreMaskBits(d, positive, reinterpret_cast<uint8_t*>(&bits));
                word |= bits << i;
            });
            word = reverse_each_byte(word);
            for (size_t bit = 0; bit < count; bit += 8) {
                *out++ = static_cast<uint8_t>(word >> bit);
            }
        }
    }

    size_t count_nonzero(UnalignedSpan<T> in) const override {
        size_t count = 0;
        for_each_vector<float>(in.size(), [&](auto d, size_t i) HWY_ATTR {
            count += hn::CountTrue(d, hn::Ne(load_elements(d, in, i), hn::Zero(d)));
        });
        return count;
    }

    void gather_nonzero(UnalignedSpan<T> in, int32_t* indices, float* values) const override {
        for_each_vector<float>(in.size(), [&](auto d, size_t i) HWY_ATTR {
            const hn::RebindToSigned<decltype(d)> integers;
            const auto lanes = load_elements(d, in, i);
            const auto nonzero = hn::Ne(lanes, hn::Zero(d));
            const auto places = hn::Iota(integers, static_cast<int32_t>(i));
            const size_t count = hn::CountTrue(d, nonzero);
            hn::BlendedStore(compress(integers, places, hn::RebindMask(integers, nonzero)),
                             hn::FirstN(integers, count), integers, indices);
            hn::BlendedStore(compress(d, lanes, nonzero), hn::FirstN(d, count), d, values);
            indices += count;
            values += count;
        });
    }

    void swap_bytes(UnalignedSpan<T> in, void* out) const override {
        for_each_vector<hwy::UnsignedFromSize<sizeof(T)>>(in.size(), [=](auto d, size_t i) HWY_ATTR {
            const hn::Repartition<uint16_t, decltype(d)> pairs;
            const auto loaded = load_lanes(pairs, in.bytes(i));
            auto swapped = hn::BitCast(d, hn::Or(hn::ShiftLeft<8>(loaded), hn::ShiftRight<8>(loaded)));
            if constexpr (sizeof(T) == 4) {
                swapped = hn::RotateRight<16>(swapped);
            }
            const hn::Repartition<uint8_t, decltype(d)> bytes;
            hn::StoreU(hn::BitCast(bytes, swapped), bytes, static_cast<uint8_t*>(out) + i * sizeof(T));
        });
    }

private:
    template <Element From>
    static HWY_INLINE bool convert_elements(UnalignedSpan<From> in, T* out) {
        return fill<float>(in.size(), out,
                           [=](auto d, size_t i) HWY_ATTR { return load_elements(d, in, i); });
    }
};

constexpr Kernels<float> kFloatKernels;
constexpr Kernels<Half> kHalfKernels;

const Elementwise<float>* float_kernels() {
    return &kFloatKernels;
}

const Elementwise<Half>* half_kernels() {
    return &kHalfKernels;
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

template <Element T>
const Elementwise<T>& elementwise() {
    if constexpr (std::same_as<T, float>) {
        return *BRAID_DISPATCH(float_kernels)();
    } else {
        return *BRAID_DISPATCH(half_kernels)();
    }
}

template const Elementwise<float>& elementwise();
template const Elementwise<Half>& elementwise();

}  // namespace braid::simd
#endif
