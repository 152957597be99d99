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

// Adds to sums[c] the products of codes[c], so that the levels are loaded once for all of them.
template <int kBits, size_t kCodes>
HWY_INLINE void add_products(const uint8_t* const* codes, const int8_t* levels, size_t dimensions,
                             hn::Vec<Words>* sums) {
    const size_t size = dimensions * kBits / 8;
    const auto nibble = hn::Set(Words(), 0x0F0F0F0F);
    size_t i = 0;
    for (; i + kVectorBytes <= size; i += kVectorBytes) {
        HWY_UNROLL(4)
        for (size_t c = 0; c < kCodes; ++c) {
            const auto packed = load_words(codes[c] + i);
            sums[c] = add_byte_products(sums[c], kBits == 8 ? packed : hn::And(packed, nibble),
                                        load_words(levels + i));
            if constexpr (kBits == 4)
                sums[c] = add_byte_products(sums[c], hn::And(hn::ShiftRight<4>(packed), nibble),
                                            load_words(levels + size + i));
        }
    }
#if HWY_MAX_BYTES == 64
    if (kBits == 4 && i < size) {
        const auto load = [](const void* bytes) HWY_ATTR {
            return hn::LoadU(hn::Half<Words>(), static_cast<const int32_t*>(bytes));
        };
        const auto last_levels = hn::Combine(Words(), load(levels + size + i), load(levels + i));
        HWY_UNROLL(4)
        for (size_t c = 0; c < kCodes; ++c) {
            const auto packed = load(codes[c] + i);
            const auto both = hn::Combine(Words(), hn::ShiftRight<4>(packed), packed);
            sums[c] = add_byte_products(sums[c], hn::And(both, nibble), last_levels);
        }
    }
#endif
}

template <int kBits>
int32_t product(const uint8_t* code, const int8_t* levels, size_t dimensions) {
    auto sums = hn::Zero(Words());
    add_products<kBits, 1>(&code, levels, dimensions, &sums);
    return total(sums);
}

// Adds up the vector's blocks of four lanes.
template <class D>
HWY_INLINE void store_block_sum(D d, hn::Vec<D> blocks, int32_t* out) {
    if constexpr (hn::MaxLanes(D()) == 4) {
        hn::StoreU(blocks, d, out);
    } else {
        const hn::Half<D> half;
        store_block_sum(half, hn::Add(hn::LowerHalf(half, blocks), hn::UpperHalf(half, blocks)), out);
    }
}

template <int kBits>
void products(std::span<const uint8_t* const> codes, const int8_t* levels, size_t dimensions, int32_t* out) {
    const Words d;
    const auto interleaved_sum = [&](auto a, auto b) HWY_ATTR {
        return hn::Add(hn::InterleaveLower(d, a, b), hn::InterleaveUpper(d, a, b));
    };
    size_t c = 0;
    for (; c + 4 <= codes.size(); c += 4) {
        hn::Vec<Words> sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
        add_products<kBits, 4>(&codes[c], levels, dimensions, sums);
        store_block_sum(d,
                        interleaved_sum(interleaved_sum(sums[0], sums[2]), interleaved_sum(sums[1], sums[3])),
                        out + c);
    }
    for (; c < codes.size(); ++c)
        out[c] = product<kBits>(codes[c], levels, dimensions);
}

CodeProducts product_for(int bits) {
    return bits == 4 ? CodeProducts{product<4>, products<4>} : CodeProducts{product<8>, products<8>};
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

CodeProducts code_products(int bits) {
    return BRAID_DISPATCH(product_for)(bits);
}

void widen_code(int bits, const uint8_t* code, size_t dimensions, uint8_t* out) {
    BRAID_DISPATCH(widen)(bits, code, dimensions, out);
}

int32_t centre_code(int bits, const uint8_t* code, size_t dimensions, int8_t* levels) {
    return BRAID_DISPATCH(centre)(bits, code, dimensions, levels);
}

}  // namespace braid::simd
#endif
