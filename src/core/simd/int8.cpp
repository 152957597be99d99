#include "core/simd/int8.h"

#include <cstring>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/int8.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

constexpr size_t kVectorBytes = 4 * hn::MaxLanes(Words());

int32_t total(hn::Vec<Words> sums) {
    return hn::GetLane(hn::SumOfLanes(Words(), sums));
}

int32_t product_8(const uint8_t* code, const int8_t* levels, size_t dimensions) {
    auto sums = hn::Zero(Words());
    for (size_t i = 0; i < dimensions; i += kVectorBytes)
        sums = add_byte_products(sums, load_words(code + i), load_words(levels + i));
    return total(sums);
}

int32_t product_4(const uint8_t* code, const int8_t* levels, size_t dimensions) {
    const size_t half = dimensions / 2;
    const auto nibble = hn::Set(Words(), 0x0F0F0F0F);
    auto low = hn::Zero(Words());
    auto high = hn::Zero(Words());
    size_t i = 0;
    for (; i + kVectorBytes <= half; i += kVectorBytes) {
        const auto packed = load_words(code + i);
        low = add_byte_products(low, hn::And(packed, nibble), load_words(levels + i));
        high = add_byte_products(high, hn::And(hn::ShiftRight<4>(packed), nibble),
                                 load_words(levels + half + i));
    }
#if HWY_MAX_BYTES == 64
    if (i < half) {
        const hn::Half<Words> narrow;
        const auto load = [&](const void* bytes)
                              HWY_ATTR { return hn::LoadU(narrow, static_cast<const int32_t*>(bytes)); };
        const auto packed = load(code + i);
        low = add_byte_products(low, hn::And(hn::Combine(Words(), hn::ShiftRight<4>(packed), packed), nibble),
                                hn::Combine(Words(), load(levels + half + i), load(levels + i)));
    }
#endif
    return total(hn::Add(low, high));
}

CodeProduct product_for(int bits) {
    return bits == 4 ? product_4 : product_8;
}

void widen(int bits, const uint8_t* code, size_t dimensions, uint8_t* out) {
    if (bits == 8) {
        std::memcpy(out, code, dimensions);
        return;
    }
    const hn::CappedTag<uint8_t, 32> d;
    for (size_t i = 0; i < dimensions / 2; i += hn::Lanes(d)) {
        const auto packed = hn::LoadU(d, code + i);
        hn::StoreU(hn::And(packed, hn::Set(d, 15)), d, out + i);
        hn::StoreU(hn::ShiftRight<4>(packed), d, out + dimensions / 2 + i);
    }
}

int32_t centre(int bits, const uint8_t* code, size_t dimensions, int8_t* levels) {
    const hn::Repartition<uint8_t, Words> d;
    auto* bytes = reinterpret_cast<uint8_t*>(levels);
    if (bits == 4)
        widen(bits, code, dimensions, bytes);
    auto sums = hn::Zero(Words());
    for (size_t i = 0; i < dimensions; i += kVectorBytes) {
        const auto x = hn::LoadU(d, (bits == 4 ? bytes : code) + i);
        const auto centred = bits == 4 ? hn::Sub(hn::Add(x, x), hn::Set(d, 15))
                                       : hn::Sub(hn::AverageRound(x, hn::Zero(d)), hn::Set(d, 64));
        hn::StoreU(centred, d, bytes + i);
        sums = add_byte_products(sums, hn::Set(Words(), 0x01010101), hn::BitCast(Words(), centred));
    }
    return total(sums);
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

HWY_EXPORT(product_for);
HWY_EXPORT(widen);
HWY_EXPORT(centre);

CodeProduct code_product(int bits) {
    return HWY_DYNAMIC_DISPATCH(product_for)(bits);
}

void widen_code(int bits, const uint8_t* code, size_t dimensions, uint8_t* out) {
    HWY_DYNAMIC_DISPATCH(widen)(bits, code, dimensions, out);
}

int32_t centre_code(int bits, const uint8_t* code, size_t dimensions, int8_t* levels) {
    return HWY_DYNAMIC_DISPATCH(centre)(bits, code, dimensions, levels);
}

}  // namespace braid::simd
#endif
