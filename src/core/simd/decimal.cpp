#include "core/simd/decimal.h"

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/decimal.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

// Splits numbers under 10^4 into digits, one in each byte.
template <typename D>
HWY_INLINE hn::Vec<D> split_digits(D d, hn::Vec<D> numbers) {
    const auto hundreds = hn::ShiftRight<19>(hn::Mul(numbers, hn::Set(d, 5243)));
    const auto pairs =
        hn::Or(hundreds, hn::ShiftLeft<16>(hn::Sub(numbers, hn::Mul(hundreds, hn::Set(d, 100)))));
    const auto tens = hn::And(hn::ShiftRight<10>(hn::Mul(pairs, hn::Set(d, 103))), hn::Set(d, 0x000F000F));
    return hn::Or(tens, hn::ShiftLeft<8>(hn::Sub(pairs, hn::Mul(tens, hn::Set(d, 10)))));
}

// Whole numbers and their quotients are exact in double, which every target can multiply.
template <typename D>
HWY_INLINE hn::Vec<D> take_quotient(D d, hn::Vec<D>& number, double divisor) {
    const auto quotient = hn::Floor(hn::Mul(hn::Add(number, hn::Set(d, 0.5)), hn::Set(d, 1 / divisor)));
    number = hn::NegMulAdd(quotient, hn::Set(d, divisor), number);
    return quotient;
}

template <typename D>
HWY_INLINE void shorten(D d, UnalignedSpan<float> values, size_t i, Decimals& out) {
    const auto magnitude = hn::Abs(load_elements(d, values, i));
    const auto in_range = hn::And(hn::Ge(magnitude, hn::Set(d, 1e-4)), hn::Lt(magnitude, hn::Set(d, 1e6)));
    const auto value = hn::IfThenElseZero(in_range, magnitude);

    // Scale by a power of ten, so that the gap between floats is 1 to 10 wide. The numbers that read back
    // as this float then include a whole one, and at most one multiple of ten. The power is at most 10^12,
    // of 28 significant bits, so the products are exact. (The gap under a power of two is narrower, which
    // changes the digits of none in this range.)
    const auto exponent_bits = hn::BitCast(d, hn::Set(hn::RebindToUnsigned<D>(), 0x7FF0000000000000));
    auto gap = hn::Mul(hn::And(value, exponent_bits), hn::Set(d, 0x1p-23));
    auto scaled = value;
    auto exponent = hn::Set(d, 8);
    const auto shift_if = [&](auto condition, double power, int places) HWY_ATTR {
        const auto factor = hn::IfThenElse(condition, hn::Set(d, power), hn::Set(d, 1));
        gap = hn::Mul(gap, factor);
        scaled = hn::Mul(scaled, factor);
        exponent = hn::Sub(exponent, hn::IfThenElseZero(condition, hn::Set(d, places)));
    };
    shift_if(hn::Lt(gap, hn::Set(d, 1e-7)), 1e8, 8);
    shift_if(hn::Lt(gap, hn::Set(d, 1e-3)), 1e4, 4);
    shift_if(hn::Lt(gap, hn::Set(d, 1e-1)), 1e2, 2);
    shift_if(hn::Lt(gap, hn::Set(d, 1)), 10, 1);

    const auto ten = hn::Mul(hn::Round(hn::Mul(scaled, hn::Set(d, 0.1))), hn::Set(d, 10));
    const auto ten_fits = hn::Lt(hn::Abs(hn::Sub(ten, scaled)), hn::Mul(gap, hn::Set(d, 0.5)));
    scaled = hn::IfThenElse(ten_fits, ten, hn::Round(scaled));
    // There are seven to nine digits. Make it nine.
    shift_if(hn::Lt(scaled, hn::Set(d, 1e7)), 100, 2);
    shift_if(hn::Lt(scaled, hn::Set(d, 1e8)), 10, 1);
    const auto otherwise =
        hn::IfThenZeroElse(hn::Eq(magnitude, hn::Zero(d)), hn::Set(d, Decimals::kOutOfRange));

    const hn::Rebind<int32_t, D> integers;
    const hn::Rebind<uint32_t, D> words;
    const auto to_words = [&](auto lanes)
                              HWY_ATTR { return hn::BitCast(words, hn::DemoteTo(integers, lanes)); };
    hn::StoreU(hn::DemoteTo(integers, hn::IfThenElse(in_range, exponent, otherwise)), integers,
               out.exponent + i);
    hn::StoreU(to_words(take_quotient(d, scaled, 1e8)), words, out.lead + i);
    hn::StoreU(split_digits(words, to_words(take_quotient(d, scaled, 1e4))), words, out.middle + i);
    hn::StoreU(split_digits(words, to_words(scaled)), words, out.last + i);
}

void shorten_all(UnalignedSpan<float> values, Decimals& out) {
    const hn::ScalableTag<double> d;
    float padded[Decimals::kSize];
    if (values.size() % hn::Lanes(d) != 0) {
        const size_t size = hwy::RoundUpTo(values.size(), hn::Lanes(d));
        std::memset(padded + size - hn::Lanes(d), 0, hn::Lanes(d) * sizeof(float));
        values.copy_to(padded);
        values = {padded, size};
    }
    for (size_t i = 0; i < values.size(); i += hn::Lanes(d)) {
        shorten(d, values, i, out);
    }
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

void shortest_decimals(UnalignedSpan<float> values, Decimals& out) {
    BRAID_DISPATCH(shorten_all)(values, out);
}

}  // namespace braid::simd
#endif
