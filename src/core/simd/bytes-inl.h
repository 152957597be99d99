// The byte product that Highway 1.0.3 lacks. Highway includes this once for each target.
#if defined(BRAID_SIMD_BYTES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef BRAID_SIMD_BYTES_INL_H
#undef BRAID_SIMD_BYTES_INL_H
#else
#define BRAID_SIMD_BYTES_INL_H
#endif

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::ScalableTag<int32_t>;

// Adds to each lane of `sums` the four products of that lane's bytes. Each product must be within 16,383,
// because AVX2 adds them in pairs in 16 bits.
HWY_INLINE hn::Vec<Words> add_byte_products(hn::Vec<Words> sums, hn::Vec<Words> unsigned_bytes,
                                            hn::Vec<Words> signed_bytes) {
#if HWY_TARGET == HWY_AVX3_DL
    // The intrinsic needs a compiler flag that Highway's target string leaves out.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(unsigned_bytes.raw), "v"(signed_bytes.raw));
    return sums;
#elif HWY_TARGET == HWY_AVX2
    const __m256i pairs = _mm256_maddubs_epi16(unsigned_bytes.raw, signed_bytes.raw);
    return hn::Add(sums, hn::Vec<Words>{_mm256_madd_epi16(pairs, _mm256_set1_epi16(1))});
#else
    const hn::Repartition<int16_t, Words> halves;
    const auto a = hn::BitCast(hn::RebindToUnsigned<decltype(halves)>(), unsigned_bytes);
    const auto b = hn::BitCast(halves, signed_bytes);
    const auto even = hn::Mul(hn::BitCast(halves, hn::ShiftRight<8>(hn::ShiftLeft<8>(a))),
                              hn::ShiftRight<8>(hn::ShiftLeft<8>(b)));
    const auto odd = hn::Mul(hn::BitCast(halves, hn::ShiftRight<8>(a)), hn::ShiftRight<8>(b));
    const auto pairs = hn::BitCast(Words(), hn::Add(even, odd));
    return hn::Add(sums, hn::Add(hn::ShiftRight<16>(hn::ShiftLeft<16>(pairs)), hn::ShiftRight<16>(pairs)));
#endif
}

HWY_INLINE hn::Vec<Words> load_words(const void* bytes) {
    return hn::BitCast(Words(),
                       hn::LoadU(hn::Repartition<uint8_t, Words>(), static_cast<const uint8_t*>(bytes)));
}

}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
