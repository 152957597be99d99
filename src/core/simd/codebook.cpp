#include "core/simd/codebook.h"

#include <algorithm>
#include <limits>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/codebook.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::CappedTag<float, 16>;
using Ints = hn::RebindToSigned<Floats>;
constexpr size_t kLanes = hn::MaxLanes(Floats());

// Losses are not negative, so they order as integers do. With the codeword in their lowest bits, one
// minimum finds both.
template <typename Loss>
HWY_INLINE uint8_t least_loss(size_t codewords, Loss loss) {
    const Ints di;
    const auto mask = hn::Set(di, static_cast<int32_t>(codewords - 1));
    auto least = hn::Set(di, std::numeric_limits<int32_t>::max());
    auto numbers = hn::Iota(di, 0);
    for (size_t first = 0; first < codewords; first += kLanes) {
        least = hn::Min(least, hn::Or(hn::AndNot(mask, hn::BitCast(di, loss(first))), numbers));
        numbers = hn::Add(numbers, hn::Set(di, kLanes));
    }
    return static_cast<uint8_t>(hn::GetLane(hn::MinOfLanes(di, least)) & (codewords - 1));
}

HWY_INLINE hn::Vec<Floats> errors_at(const Codebook& book, const float* vector, size_t dim, size_t first) {
    const Floats d;
    return hn::Sub(hn::Set(d, vector[dim]), hn::LoadU(d, book.values + dim * book.codewords + first));
}

void choose(const Codebook& shared, const float* vector, uint8_t* choices) {
    const Codebook book = shared;
    for (size_t s = 0; s < book.subvectors; ++s) {
        choices[s] = least_loss(book.codewords, [&](size_t first) HWY_ATTR {
            auto squares = hn::Zero(Floats());
            for (size_t dim = book.bounds[s]; dim < book.bounds[s + 1]; ++dim) {
                const auto error = errors_at(book, vector, dim, first);
                squares = hn::MulAdd(error, error, squares);
            }
            return squares;
        });
    }
}

void refine(const Codebook& shared, const float* vector, const float* direction, float weight,
            uint8_t* choices) {
    const Codebook book = shared;
    const Floats d;
    const auto error_along = [&](size_t s) {
        float sum = 0;
        for (size_t dim = book.bounds[s]; dim < book.bounds[s + 1]; ++dim)
            sum += (vector[dim] - book.values[dim * book.codewords + choices[s]]) * direction[dim];
        return sum;
    };
    float total = 0;
    for (size_t s = 0; s < book.subvectors; ++s)
        total += error_along(s);

    for (size_t s = 0; s < book.subvectors; ++s) {
        const float others = total - error_along(s);
        const uint8_t best = least_loss(book.codewords, [&](size_t first) HWY_ATTR {
            auto squares = hn::Zero(d);
            auto along = hn::Set(d, others);
            for (size_t dim = book.bounds[s]; dim < book.bounds[s + 1]; ++dim) {
                const auto error = errors_at(book, vector, dim, first);
                squares = hn::MulAdd(error, error, squares);
                along = hn::MulAdd(error, hn::Set(d, direction[dim]), along);
            }
            return hn::MulAdd(hn::Mul(along, hn::Set(d, weight)), along, squares);
        });
        if (best != choices[s]) {
            choices[s] = best;
            total = others + error_along(s);
        }
    }
}

HWY_INLINE hn::Vec<Floats> products_at(const Codebook& book, const float* query, size_t s, size_t first) {
    const Floats d;
    auto sum = hn::Zero(d);
    for (size_t dim = book.bounds[s]; dim < book.bounds[s + 1]; ++dim)
        sum =
            hn::MulAdd(hn::Set(d, query[dim]), hn::LoadU(d, book.values + dim * book.codewords + first), sum);
    return sum;
}

void fill_floats(const Codebook& shared, const float* query, float* table) {
    const Codebook book = shared;
    for (size_t s = 0; s < book.subvectors; ++s) {
        for (size_t first = 0; first < book.codewords; first += kLanes)
            hn::StoreU(products_at(book, query, s, first), Floats(), table + s * book.codewords + first);
    }
}

// The tables of even subvectors, whose codes are the low halves of bytes, fill the first half of `table`.
void fill_bytes(const Codebook& shared, const float* query, float factor, uint8_t* table) {
    const Codebook book{shared.values, shared.bounds, shared.subvectors, 16};
    const Floats d;
    const hn::Rebind<uint8_t, Floats> bytes;
    const size_t half = byte_table_size((book.subvectors + 1) / 2) / 2;
    for (size_t s = 0; s < book.subvectors; ++s) {
        uint8_t* entries = table + s % 2 * half + s / 2 * 16;
        for (size_t first = 0; first < 16; first += kLanes) {
            const auto entry = hn::MulAdd(products_at(book, query, s, first), hn::Set(d, factor),
                                          hn::Set(d, kByteTableZero));
            hn::StoreU(hn::DemoteTo(bytes, hn::NearestInt(entry)), bytes, entries + first);
        }
    }
}

// Adds up a vector's 128-bit blocks.
template <typename D>
HWY_INLINE hn::Vec<hn::Full128<uint16_t>> fold_blocks(D d, hn::Vec<D> sums) {
    if constexpr (hn::MaxLanes(d) == 8) {
        return sums;
    } else {
        const hn::Half<D> half;
        return fold_blocks(half, hn::Add(hn::LowerHalf(half, sums), hn::UpperHalf(half, sums)));
    }
}

HWY_INLINE void add_to_floats(hn::Vec<hn::Full128<uint16_t>> sums, bool is_first, float* out) {
    const hn::Full128<uint16_t> words;
    const hn::Full128<int32_t> ints;
    const hn::Full128<float> d;
    const auto lower = hn::ConvertTo(d, hn::BitCast(ints, hn::InterleaveLower(words, sums, hn::Zero(words))));
    const auto upper = hn::ConvertTo(d, hn::BitCast(ints, hn::InterleaveUpper(words, sums, hn::Zero(words))));
    hn::StoreU(is_first ? lower : hn::Add(lower, hn::LoadU(d, out)), d, out);
    hn::StoreU(is_first ? upper : hn::Add(upper, hn::LoadU(d, out + 4)), d, out + 4);
}

void scan(const uint8_t* table, size_t code_bytes, const uint8_t* groups, size_t count, ptrdiff_t ahead,
          float* sums) {
    const hn::CappedTag<uint8_t, 64> d;
    const hn::Repartition<uint16_t, decltype(d)> words;
    // This many code bytes of a row cannot overflow a 16-bit sum.
    constexpr size_t kStretch = 256 * kGroupRows;
    const size_t group_size = code_bytes * kGroupRows;
    const uint8_t* high_table = table + byte_table_size(code_bytes) / 2;
    const auto nibble = hn::Set(d, 0x0F);

    for (; count > 0; --count, groups += group_size, sums += kGroupRows) {
        for (size_t start = 0; start < group_size; start += kStretch) {
            // Words pair an even row with an odd one. The odd rows' share is taken out at the end.
            auto mixed = hn::Zero(words);
            auto odd = hn::Zero(words);
            const size_t end = std::min(group_size, start + kStretch);
            for (size_t at = start; at < end; at += hn::Lanes(d)) {
                __builtin_prefetch(groups + at + ahead);
                const auto codes = hn::LoadU(d, groups + at);
                const auto shifted = hn::BitCast(d, hn::ShiftRight<4>(hn::BitCast(words, codes)));
                const auto low = hn::TableLookupBytes(hn::LoadU(d, table + at), hn::And(codes, nibble));
                const auto high =
                    hn::TableLookupBytes(hn::LoadU(d, high_table + at), hn::And(shifted, nibble));
                const auto pairs = hn::BitCast(words, hn::Add(low, high));
                mixed = hn::Add(mixed, pairs);
                odd = hn::Add(odd, hn::ShiftRight<8>(pairs));
            }
            const hn::Full128<uint16_t> block;
            const auto even_rows = fold_blocks(words, hn::Sub(mixed, hn::ShiftLeft<8>(odd)));
            const auto odd_rows = fold_blocks(words, odd);
            add_to_floats(hn::InterleaveLower(block, even_rows, odd_rows), start == 0, sums);
            add_to_floats(hn::InterleaveUpper(block, even_rows, odd_rows), start == 0, sums + 8);
        }
    }
}

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

void choose_codewords(const Codebook& book, const float* vector, uint8_t* choices) {
    BRAID_DISPATCH(choose)(book, vector, choices);
}

void refine_codewords(const Codebook& book, const float* vector, const float* direction, float weight,
                      uint8_t* choices) {
    BRAID_DISPATCH(refine)(book, vector, direction, weight, choices);
}

void fill_products(const Codebook& book, const float* query, float* table) {
    BRAID_DISPATCH(fill_floats)(book, query, table);
}

void fill_byte_table(const Codebook& book, const float* query, float factor, uint8_t* table) {
    BRAID_DISPATCH(fill_bytes)(book, query, factor, table);
}

void scan_groups(const uint8_t* table, size_t code_bytes, const uint8_t* groups, size_t count,
                 ptrdiff_t ahead, float* sums) {
    BRAID_DISPATCH(scan)(table, code_bytes, groups, count, ahead, sums);
}

}  // namespace braid::simd
#endif
