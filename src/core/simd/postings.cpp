#include "core/simd/postings.h"

#include <algorithm>
#include <array>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/postings.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

constexpr hn::ScalableTag<uint32_t> kWords;
constexpr uint32_t kWordLanes = hn::MaxLanes(kWords);
static_assert(kWordLanes <= kPostingsSlack);
using Words = hn::Vec<decltype(kWords)>;

constexpr hn::ScalableTag<double> kDoubles;
constexpr size_t kDoubleLanes = hn::MaxLanes(kDoubles);

HWY_INLINE Words pick(Words from, Words lanes) {
    return hn::TableLookupLanes(from,
                                hn::IndicesFromVec(kWords, hn::And(lanes, hn::Set(kWords, kWordLanes - 1))));
}

// A vector's worth of numbers lies within one vector of words, and each number within two of those.
HWY_INLINE Words numbers_from(PackedNumbers numbers, size_t first) {
    const size_t start = first * numbers.width;
    const Words words =
        hn::BitCast(kWords, hn::LoadU(hn::Repartition<uint8_t, decltype(kWords)>(),
                                      reinterpret_cast<const uint8_t*>(numbers.bytes) + start / 8));
    const Words one = hn::Set(kWords, 1);
    const Words bits = hn::Add(hn::Mul(hn::Iota(kWords, 0), hn::Set(kWords, numbers.width)),
                               hn::Set(kWords, kWordLanes % 8 == 0 ? 0 : start % 8));
    const Words word = hn::ShiftRight<5>(bits);
    const Words shift = hn::And(bits, hn::Set(kWords, 31));
    const Words low = pick(words, word) >> shift;
    const Words high = hn::ShiftLeft<1>(pick(words, hn::Add(word, one)))
                       << hn::Sub(hn::Set(kWords, 31), shift);
    const Words mask = hn::Set(kWords, static_cast<uint32_t>((uint64_t{1} << numbers.width) - 1));
    return hn::Add(hn::And(hn::Or(low, high), mask), one);
}

void unpack_all(PackedNumbers numbers, uint32_t* out) {
    for (size_t i = 0; i < numbers.count; i += kWordLanes)
        hn::StoreU(numbers_from(numbers, i), kWords, out + i);
}

void add_up(PackedNumbers numbers, uint32_t before, uint32_t* out) {
    Words total = hn::Set(kWords, before);
    for (size_t i = 0; i < numbers.count; i += kWordLanes) {
        Words sums = numbers_from(numbers, i);
#pragma GCC unroll 4
        for (uint32_t step = 1; step < kWordLanes; step *= 2) {
            const Words earlier = pick(sums, hn::Sub(hn::Iota(kWords, 0), hn::Set(kWords, step)));
            sums = hn::Add(sums, hn::IfThenZeroElse(hn::FirstN(kWords, step), earlier));
        }
        hn::StoreU(hn::Add(total, sums), kWords, out + i);
        total = hn::Add(total, pick(sums, hn::Set(kWords, kWordLanes - 1)));
    }
}

void add_term(Candidates rows, const uint32_t* frequencies, double weight, double if_absent) {
    const hn::Rebind<int32_t, decltype(kDoubles)> integers;
    for (size_t i = 0; i < rows.count; i += kDoubleLanes) {
        const auto frequency =
            hn::PromoteTo(kDoubles, hn::LoadU(integers, reinterpret_cast<const int32_t*>(frequencies) + i));
        const auto share = hn::Div(frequency, hn::Add(frequency, hn::LoadU(kDoubles, rows.norms + i)));
        const auto points =
            hn::Add(hn::Floor(hn::Mul(hn::Set(kDoubles, weight), share)), hn::Set(kDoubles, 1));
        const auto added =
            hn::IfThenElse(hn::Gt(frequency, hn::Zero(kDoubles)), points, hn::Set(kDoubles, if_absent));
        hn::StoreU(hn::Add(hn::LoadU(kDoubles, rows.points + i), added), kDoubles, rows.points + i);
    }
}

HWY_INLINE void move_rows(Candidates rows, size_t from, uint8_t mask, size_t to) {
    const hn::Rebind<uint32_t, decltype(kDoubles)> narrow;
    const auto lanes = hn::LoadU(narrow, kLanesOfMask<kDoubleLanes>[mask].data());
    const auto wide =
        hn::IndicesFromVec(kDoubles, hn::PromoteTo(hn::RebindToUnsigned<decltype(kDoubles)>(), lanes));
    const auto docs =
        hn::TableLookupLanes(hn::LoadU(narrow, rows.docs + from), hn::IndicesFromVec(narrow, lanes));
    const auto norms = hn::TableLookupLanes(hn::LoadU(kDoubles, rows.norms + from), wide);
    const auto points = hn::TableLookupLanes(hn::LoadU(kDoubles, rows.points + from), wide);
    hn::StoreU(docs, narrow, rows.docs + to);
    hn::StoreU(norms, kDoubles, rows.norms + to);
    hn::StoreU(points, kDoubles, rows.points + to);
}

// Comparing comes first, so that no store waits for a comparison to learn its address.
size_t keep_rows(Candidates rows, double limit) {
    std::array<uint8_t, 64> masks;
    hn::StoreU(hn::Set(kDoubles, limit), kDoubles, rows.points + rows.count);
    size_t kept = 0;
    for (size_t first = 0; first < rows.count; first += masks.size() * kDoubleLanes) {
        const size_t vectors = std::min(masks.size(), (rows.count - first + kDoubleLanes - 1) / kDoubleLanes);
        for (size_t i = 0; i < vectors; ++i) {
            const auto points = hn::LoadU(kDoubles, rows.points + first + i * kDoubleLanes);
            hn::StoreMaskBits(kDoubles, hn::Gt(points, hn::Set(kDoubles, limit)), &masks[i]);
        }
        for (size_t i = 0; i < vectors; ++i) {
            const uint8_t mask = masks[i];
            move_rows(rows, first + i * kDoubleLanes, mask, kept);
            kept += hwy::PopCount(mask);
        }
    }
    return kept;
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

void unpack(PackedNumbers numbers, uint32_t* out) {
    BRAID_DISPATCH(unpack_all)(numbers, out);
}

void unpack_sums(PackedNumbers numbers, uint32_t before, uint32_t* out) {
    BRAID_DISPATCH(add_up)(numbers, before, out);
}

void add_points(const Candidates& rows, const uint32_t* frequencies, double weight, double if_absent) {
    BRAID_DISPATCH(add_term)(rows, frequencies, weight, if_absent);
}

void keep_above(Candidates& rows, double points) {
    rows.count = BRAID_DISPATCH(keep_rows)(rows, points);
}

}  // namespace braid::simd
#endif
