#include "core/simd/distance.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "core/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/simd/distance.cpp"
#include <hwy/foreach_target.h>

#include <hwy/highway.h>

#include "core/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace braid::simd::HWY_NAMESPACE {
namespace {

// A metric is kCount running sums, and a rule to add a vector of element pairs to them.
struct SquaredDifferences {
    static constexpr size_t kCount = 1;
    template <typename V>
    static HWY_INLINE void add(V a, V b, V* sums) {
        const V difference = hn::Sub(a, b);
        sums[0] = hn::MulAdd(difference, difference, sums[0]);
    }
};

struct AbsoluteDifferences {
    static constexpr size_t kCount = 1;
    template <typename V>
    static HWY_INLINE void add(V a, V b, V* sums) {
        sums[0] = hn::Add(hn::Abs(hn::Sub(a, b)), sums[0]);
    }
};

struct Products {
    static constexpr size_t kCount = 1;
    template <typename V>
    static HWY_INLINE void add(V a, V b, V* sums) {
        sums[0] = hn::MulAdd(a, b, sums[0]);
    }
};

struct ProductsAndSquares {
    static constexpr size_t kCount = 3;
    template <typename V>
    static HWY_INLINE void add(V a, V b, V* sums) {
        sums[0] = hn::MulAdd(a, b, sums[0]);
        sums[1] = hn::MulAdd(a, a, sums[1]);
        sums[2] = hn::MulAdd(b, b, sums[2]);
    }
};

template <typename Metric>
using Sums = std::array<double, Metric::kCount>;

// Calls body(0), body(1) and so on with constants, which lets an array indexed by them live in registers.
// GCC's own unrolling comes too late for that.
template <size_t kCount, typename Body>
HWY_INLINE void unrolled(Body body) {
    if constexpr (kCount > 0) {
        unrolled<kCount - 1>(body);
        body(std::integral_constant<size_t, kCount - 1>());
    }
}

// The vectors must fill the lanes of `d` at least once.
template <typename Metric, size_t kChains, typename D, Element T>
HWY_INLINE Sums<Metric> sum_in_lanes(D d, UnalignedSpan<T> a, UnalignedSpan<T> b) {
    constexpr size_t kLanes = hn::MaxLanes(D());
    constexpr size_t kCount = Metric::kCount;
    const size_t size = a.size();

    // Independent chains of sums hide the latency of an addition.
    hn::Vec<D> chains[kChains * kCount];
    unrolled<kChains * kCount>([&](auto k) HWY_ATTR { chains[k] = hn::Zero(d); });
    size_t i = 0;
    const auto add_next = [&](auto chain) HWY_ATTR {
        Metric::add(load_elements(d, a, i), load_elements(d, b, i), &chains[chain * kCount]);
        i += kLanes;
    };
    // NOLINTBEGIN(bugprone-infinite-loop): add_next advances i
    while (i + kChains * kLanes <= size) {
        unrolled<kChains>(add_next);
    }
    while (i + kLanes <= size) {
        unrolled<1>(add_next);
    }
    // NOLINTEND(bugprone-infinite-loop)
    if (i < size) {
        // The last load ends with the vectors. Lanes that were counted already become zero.
        const size_t last = size - kLanes;
        const auto counted = hn::FirstN(d, i - last);
        Metric::add(hn::IfThenZeroElse(counted, load_elements(d, a, last)),
                    hn::IfThenZeroElse(counted, load_elements(d, b, last)), &chains[(kChains - 1) * kCount]);
    }

    unrolled<(kChains - 1) * kCount>(
        [&](auto k) HWY_ATTR { chains[k % kCount] = hn::Add(chains[k % kCount], chains[kCount + k]); });
    Sums<Metric> sums;
    unrolled<kCount>([&](auto k) HWY_ATTR { sums[k] = hn::GetLane(hn::SumOfLanes(d, chains[k])); });
    return sums;
}

template <typename Metric, typename Lane, Element T>
HWY_INLINE Sums<Metric> sum_as(UnalignedSpan<T> a, UnalignedSpan<T> b) {
    const hn::ScalableTag<Lane> d;
    if (a.size() < hn::Lanes(d)) {
        return sum_in_lanes<Metric, 1>(hn::CappedTag<Lane, 1>(), a, b);
    }
    // The portable target emulates its lanes, which gives it chains enough.
    constexpr size_t kChains = HWY_TARGET == HWY_EMU128 ? 1 : 4;
    return sum_in_lanes<Metric, kChains>(d, a, b);
}

// Below this, the terms that underflowed in float may matter.
constexpr double kSmallestTrustedSum = 1e-30;

template <size_t kCount>
HWY_INLINE bool fits_float(const std::array<double, kCount>& sums) {
    // A product that comes with the squared norms is only ever compared with them.
    const double smallest = kCount == 1 ? std::abs(sums[0]) : std::min(sums[kCount / 2], sums[kCount - 1]);
    return smallest >= kSmallestTrustedSum && std::isfinite(sums[0] + sums[kCount / 2] + sums[kCount - 1]);
}

template <typename Metric>
HWY_NOINLINE HWY_FLATTEN Sums<Metric> sum_in_double(UnalignedSpan<float> a, UnalignedSpan<float> b) {
    return sum_as<Metric, double>(a, b);
}

template <typename Metric, Element T>
HWY_FLATTEN Sums<Metric> sum(UnalignedSpan<T> a, UnalignedSpan<T> b) {
    const Sums<Metric> sums = sum_as<Metric, float>(a, b);
    // No sum of products of halves leaves the range of float.
    if constexpr (std::same_as<T, float>) {
        if (HWY_UNLIKELY(!fits_float(sums))) {
            return sum_in_double<Metric>(a, b);
        }
    }
    return sums;
}

template <Element T>
HWY_FLATTEN double sum_of_squares(UnalignedSpan<T> a) {
    return sum_as<Products, double>(a, a)[0];
}

// Sums in double over the places where either of two sparse vectors is non-zero. Each of b's indices is
// compared with a whole vector of a's at once. `a` must fill the lanes of `d` at least once.
template <typename Metric, typename D>
HWY_NOINLINE double sum_sparse_in_lanes(D d, const SparseView& a, const SparseView& b) {
    constexpr size_t kLanes = hn::MaxLanes(D());
    const hn::RebindToSigned<D> integers;
    const hn::CappedTag<double, kLanes> doubles;
    const hn::CappedTag<double, 1> one;
    auto in_a = hn::Zero(doubles);
    auto only_in_b = hn::Zero(one);

    size_t j = 0;
    for (size_t i = 0; i < a.size(); i += kLanes) {
        // The last load ends with `a`. Lanes that were counted already can match nothing, and become zero.
        const size_t first = std::min(i, a.size() - kLanes);
        const auto indices = load_lanes(integers, a.indices.bytes(first));
        const int32_t last_index = a.indices[first + kLanes - 1];
        auto partners = hn::Zero(d);
        for (; j < b.size() && b.indices[j] <= last_index; ++j) {
            const auto match = hn::RebindMask(d, hn::Eq(indices, hn::Set(integers, b.indices[j])));
            partners = hn::IfThenElse(match, hn::Set(d, b.values[j]), partners);
            if constexpr (!std::same_as<Metric, Products>) {
                const uint32_t keep = -static_cast<uint32_t>(hn::AllFalse(d, match));
                const auto alone = std::bit_cast<float>(std::bit_cast<uint32_t>(b.values[j]) & keep);
                Metric::add(hn::Zero(one), hn::Set(one, alone), &only_in_b);
            }
        }
        std::array<float, kLanes> x;
        std::array<float, kLanes> y;
        hn::StoreU(hn::IfThenZeroElse(hn::FirstN(d, i - first), load_elements(d, a.values, first)), d,
                   x.data());
        hn::StoreU(partners, d, y.data());
        for (size_t lane = 0; lane < kLanes; lane += hn::Lanes(doubles)) {
            Metric::add(load_elements(doubles, UnalignedSpan<float>(x), lane),
                        load_elements(doubles, UnalignedSpan<float>(y), lane), &in_a);
        }
    }
    for (; j < b.size(); ++j) {
        Metric::add(hn::Zero(one), hn::Set(one, b.values[j]), &only_in_b);
    }
    return hn::GetLane(hn::SumOfLanes(doubles, in_a)) + hn::GetLane(only_in_b);
}

// The same by merging, which is quicker for a few elements.
template <typename Metric>
HWY_INLINE double sum_sparse_by_merging(const SparseView& a, const SparseView& b) {
    constexpr int32_t kEnd = std::numeric_limits<int32_t>::max();
    const hn::CappedTag<double, 1> one;
    auto sum = hn::Zero(one);
    for (size_t i = 0, j = 0; i < a.size() || j < b.size();) {
        const int32_t index_a = i < a.size() ? a.indices[i] : kEnd;
        const int32_t index_b = j < b.size() ? b.indices[j] : kEnd;
        const float x = index_a <= index_b ? a.values[i++] : 0;
        const float y = index_b <= index_a ? b.values[j++] : 0;
        Metric::add(hn::Set(one, x), hn::Set(one, y), &sum);
    }
    return hn::GetLane(sum);
}

template <typename Metric>
double sum_sparse(const SparseView& x, const SparseView& y) {
    const hn::ScalableTag<float> d;
    if (std::max(x.size(), y.size()) < hn::Lanes(d)) {
        return sum_sparse_by_merging<Metric>(x, y);
    }
    // The longer takes the lanes. Ties are broken, so that swapping the arguments changes nothing.
    const bool swap = x.size() != y.size() ? x.size() < y.size() : compare(x, y) < 0;
    return sum_sparse_in_lanes<Metric>(d, swap ? y : x, swap ? x : y);
}

double cosine_sparse(const SparseView& a, const SparseView& b) {
    return cosine_distance(sum_sparse<Products>(a, b), sum_of_squares(a.values), sum_of_squares(b.values));
}

// Counts the set bits of a XOR b and, if asked to, of a AND b.
template <bool kShared>
std::array<uint64_t, 2> count_bits(UnalignedSpan<uint8_t> a, UnalignedSpan<uint8_t> b) {
    const size_t size = a.size();
    uint64_t different = 0;
    uint64_t shared = 0;
    const auto add = [&](uint64_t x, uint64_t y) HWY_ATTR {
        different += std::popcount(x ^ y);
        shared += kShared ? std::popcount(x & y) : 0;
    };

    size_t i = 0;
    // Elsewhere the scalar instruction is as fast as a vector of table lookups.
#if HWY_TARGET == HWY_AVX3_DL || HWY_TARGET == HWY_NEON
    const hn::ScalableTag<uint8_t> bytes;
    const hn::ScalableTag<uint64_t> words;
    auto different_lanes = hn::Zero(words);
    auto shared_lanes = hn::Zero(words);
    for (; i + hn::Lanes(bytes) <= size; i += hn::Lanes(bytes)) {
        const auto x = hn::BitCast(words, hn::LoadU(bytes, a.bytes(i)));
        const auto y = hn::BitCast(words, hn::LoadU(bytes, b.bytes(i)));
        different_lanes = hn::Add(different_lanes, hn::PopulationCount(hn::Xor(x, y)));
        shared_lanes = hn::Add(shared_lanes, hn::PopulationCount(hn::And(x, y)));
    }
    // One sum across the lanes serves both counts, as a bit string has under 2^32 bits.
    const auto both = kShared ? hn::Or(different_lanes, hn::ShiftLeft<32>(shared_lanes)) : different_lanes;
    const uint64_t counts = hn::GetLane(hn::SumOfLanes(words, both));
    if (i == size) {
        return {counts & 0xFFFFFFFF, counts >> 32};
    }
    different = counts & 0xFFFFFFFF;
    shared = counts >> 32;
#endif

    const UnalignedSpan<uint64_t> a_words(a.bytes(), size / 8);
    const UnalignedSpan<uint64_t> b_words(b.bytes(), size / 8);
#pragma GCC unroll 2
    for (size_t word = i / 8; word < size / 8; ++word) {
        add(a_words[word], b_words[word]);
    }
    for (i = size / 8 * 8; i < size; ++i) {
        add(a[i], b[i]);
    }
    return {different, shared};
}

// Highway dispatches by name, and a template's instance has none.
constexpr auto& squared_l2_float = sum<SquaredDifferences, float>;
constexpr auto& squared_l2_half = sum<SquaredDifferences, Half>;
constexpr auto& l1_float = sum<AbsoluteDifferences, float>;
constexpr auto& l1_half = sum<AbsoluteDifferences, Half>;
constexpr auto& product_float = sum<Products, float>;
constexpr auto& product_half = sum<Products, Half>;
constexpr auto& cosine_float = sum<ProductsAndSquares, float>;
constexpr auto& cosine_half = sum<ProductsAndSquares, Half>;
constexpr auto& squares_float = sum_of_squares<float>;
constexpr auto& squares_half = sum_of_squares<Half>;
constexpr auto& squared_l2_sparse = sum_sparse<SquaredDifferences>;
constexpr auto& l1_sparse = sum_sparse<AbsoluteDifferences>;
constexpr auto& product_sparse = sum_sparse<Products>;
constexpr auto& count_different = count_bits<false>;
constexpr auto& count_different_and_shared = count_bits<true>;

}  // namespace
}  // namespace braid::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace braid::simd {

double squared_l2(UnalignedSpan<float> a, UnalignedSpan<float> b) {
    return BRAID_DISPATCH(squared_l2_float)(a, b)[0];
}

double squared_l2(UnalignedSpan<Half> a, UnalignedSpan<Half> b) {
    return BRAID_DISPATCH(squared_l2_half)(a, b)[0];
}

double inner_product(UnalignedSpan<float> a, UnalignedSpan<float> b) {
    return BRAID_DISPATCH(product_float)(a, b)[0];
}

double inner_product(UnalignedSpan<Half> a, UnalignedSpan<Half> b) {
    return BRAID_DISPATCH(product_half)(a, b)[0];
}

double l1_distance(UnalignedSpan<float> a, UnalignedSpan<float> b) {
    return BRAID_DISPATCH(l1_float)(a, b)[0];
}

double l1_distance(UnalignedSpan<Half> a, UnalignedSpan<Half> b) {
    return BRAID_DISPATCH(l1_half)(a, b)[0];
}

double cosine_distance(double product, double squared_norm_a, double squared_norm_b) {
    const double scale = std::sqrt(squared_norm_a * squared_norm_b);
    if (scale == 0) {
        return std::numeric_limits<double>::quiet_NaN();
    }
    return 1 - std::clamp(product / scale, -1.0, 1.0);
}

double cosine_distance(UnalignedSpan<float> a, UnalignedSpan<float> b) {
    const auto sums = BRAID_DISPATCH(cosine_float)(a, b);
    return cosine_distance(sums[0], sums[1], sums[2]);
}

double cosine_distance(UnalignedSpan<Half> a, UnalignedSpan<Half> b) {
    const auto sums = BRAID_DISPATCH(cosine_half)(a, b);
    return cosine_distance(sums[0], sums[1], sums[2]);
}

double squared_norm(UnalignedSpan<float> a) {
    return BRAID_DISPATCH(squares_float)(a);
}

double squared_norm(UnalignedSpan<Half> a) {
    return BRAID_DISPATCH(squares_half)(a);
}

double squared_l2(const SparseView& a, const SparseView& b) {
    return BRAID_DISPATCH(squared_l2_sparse)(a, b);
}

double inner_product(const SparseView& a, const SparseView& b) {
    return BRAID_DISPATCH(product_sparse)(a, b);
}

double l1_distance(const SparseView& a, const SparseView& b) {
    return BRAID_DISPATCH(l1_sparse)(a, b);
}

double cosine_distance(const SparseView& a, const SparseView& b) {
    return BRAID_DISPATCH(cosine_sparse)(a, b);
}

uint64_t hamming_distance(UnalignedSpan<uint8_t> a, UnalignedSpan<uint8_t> b) {
    return BRAID_DISPATCH(count_different)(a, b)[0];
}

double jaccard_distance(UnalignedSpan<uint8_t> a, UnalignedSpan<uint8_t> b) {
    const auto [different, shared] = BRAID_DISPATCH(count_different_and_shared)(a, b);
    return shared == 0 ? 1 : 1 - static_cast<double>(shared) / static_cast<double>(shared + different);
}

}  // namespace braid::simd
#endif
