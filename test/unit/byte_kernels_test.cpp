#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "core/base/random.h"
#include "core/quantize/rotation.h"
#include "core/simd/int8.h"
#include "core/simd/panel.h"
#include "core/simd/threshold.h"
#include "simd_targets.h"

namespace braid::test {
namespace {

template <class T>
std::vector<T> random_integers(Random& random, size_t count, int low, int high) {
    std::vector<T> values(count);
    for (T& value : values)
        value = static_cast<T>(low + static_cast<int>(random.below(high - low + 1)));
    return values;
}

int element_of(int bits, const std::vector<uint8_t>& code, size_t i) {
    if (bits == 8)
        return code[i];
    return i < code.size() ? code[i] & 15 : code[i - code.size()] >> 4;
}

TEST(CodeKernels, MatchPlainLoops) {
    for_each_simd_target([] {
        Random random(1);
        for (const int bits : {4, 8}) {
            for (const size_t dimensions : {64, 128, 320, 4096}) {
                const int most = bits == 8 ? simd::kMaxLevelFor8Bits : 127;
                auto code = random_integers<uint8_t>(random, dimensions * bits / 8, 0, 255);
                auto levels = random_integers<int8_t>(random, dimensions, -most, most);
                std::fill_n(code.begin(), 4, 255);
                std::fill_n(levels.begin(), 4, most);
                std::vector<uint8_t> wide(dimensions);
                std::vector<int8_t> centred(dimensions);
                simd::widen_code(bits, code.data(), dimensions, wide.data());
                const int32_t sum = simd::centre_code(bits, code.data(), dimensions, centred.data());
                int32_t product = 0;
                for (size_t i = 0; i < dimensions; ++i) {
                    const int x = element_of(bits, code, i);
                    product += x * levels[i];
                    ASSERT_EQ(wide[i], x);
                    ASSERT_EQ(centred[i], bits == 4 ? 2 * x - 15 : (x - 127) >> 1);
                }
                const simd::CodeProducts kernels = simd::code_products(bits);
                EXPECT_EQ(kernels.one(code.data(), levels.data(), dimensions), product);
                const auto others = random_integers<uint8_t>(random, code.size() + 7, 0, 255);
                std::vector<const uint8_t*> codes(7);
                std::iota(codes.begin(), codes.end(), others.data());
                std::vector<int32_t> products(codes.size());
                kernels.many(codes, levels.data(), dimensions, products.data());
                for (size_t i = 0; i < codes.size(); ++i)
                    EXPECT_EQ(products[i], kernels.one(codes[i], levels.data(), dimensions));
                EXPECT_EQ(sum, std::accumulate(centred.begin(), centred.end(), 0));
            }
        }
    });
}

template <class Row, class Column, class Term>
void check_panel(simd::WordSum sum, int row_low, int row_high, int column_high, int32_t bias, Term term) {
    constexpr size_t kWords = 11;
    constexpr size_t kElements = kWords * 4 / sizeof(Row);
    Random random(2);
    simd::Panel panel;
    for (const size_t columns : {150, 1, 16, 83}) {
        const auto a = random_integers<Row>(random, 7 * kElements, row_low, row_high);
        const auto b = random_integers<Column>(random, columns * kElements, 0, column_high);
        panel.reset(columns, kWords);
        for (size_t c = 0; c < columns; ++c)
            panel.set_column(c, &b[c * kElements], static_cast<float>(c), 2);
        std::vector<simd::PanelRow> rows(7);
        for (size_t r = 0; r < rows.size(); ++r)
            rows[r] = {&a[r * kElements], 5, static_cast<float>(r), bias};
        std::vector<float> out(rows.size() * panel.stride());
        panel.distances(sum, rows, out.data());
        for (size_t r = 0; r < rows.size(); ++r) {
            for (size_t c = 0; c < panel.stride(); ++c) {
                double total = -bias;
                for (size_t i = 0; i < kElements && c < columns; ++i)
                    total += term(a[r * kElements + i], b[c * kElements + i]);
                ASSERT_EQ(out[r * panel.stride() + c], c < columns ? 5.0 + c - 2.0 * r * total : INFINITY);
            }
        }
    }
}

TEST(Panel, MatchesPlainLoops) {
    for_each_simd_target([] {
        using simd::WordSum;
        check_panel<int8_t, uint8_t>(WordSum::byte_products, -64, 64, 255, 9,
                                     [](int a, int b) { return a * b; });
        check_panel<uint8_t, uint8_t>(WordSum::shared_bits, 0, 255, 255, 0,
                                      [](unsigned a, unsigned b) { return std::popcount(a & b); });
        check_panel<float, float>(WordSum::squared_differences, -9, 9, 9, 0,
                                  [](float a, float b) { return (a - b) * (a - b); });
        check_panel<float, float>(WordSum::absolute_differences, -9, 9, 9, 0,
                                  [](float a, float b) { return std::abs(a - b); });
    });
}

TEST(Threshold, MatchesPlainLoops) {
    for_each_simd_target([] {
        Random random(3);
        for (size_t size = 2; size < 70; ++size) {
            auto values = random_integers<float>(random, size, 0, 20);
            values[random.below(size)] = NAN;
            std::vector<uint32_t> expected;
            float least = INFINITY;
            for (size_t i = 0; i < size; ++i) {
                least = std::fmin(least, values[i]);
                if (values[i] < 7)
                    expected.push_back(i);
            }
            std::vector<float> kept(size + simd::kKeepSlack);
            std::vector<uint32_t> ids(kept.size());
            ids.resize(simd::keep_below(values, 7, kept.data(), ids.data()));
            ASSERT_EQ(ids, expected);
            for (size_t i = 0; i < ids.size(); ++i)
                EXPECT_EQ(kept[i], values[ids[i]]);
            EXPECT_EQ(simd::count_below(values, 7), expected.size());
            EXPECT_EQ(simd::smallest(values), least);
            EXPECT_EQ(simd::position_of_smallest(values), std::ranges::find(values, least) - values.begin());
        }
    });
}

TEST(Threshold, SortsDistinctKeys) {
    for_each_simd_target([] {
        Random random(4);
        for (size_t size = 0; size < 250; size += 7) {
            std::vector<uint64_t> keys(size);
            std::ranges::generate(keys, [&] { return random.next() >> 1; });
            std::vector<uint64_t> expected = keys;
            std::ranges::sort(expected);
            simd::sort_distinct(keys);
            EXPECT_EQ(keys, expected);
        }
    });
}

TEST(Rotation, KeepsProductsAndSpreadsASpikeAlikeOnEveryTarget) {
    for (const size_t dimensions : {33, 300, 960}) {
        std::vector<float> first_target;
        for_each_simd_target([&] {
            const Rotation rotation(dimensions, 7);
            std::vector<float> spike(dimensions);
            std::vector<float> flat(dimensions, 1);
            spike[5] = 3;
            rotation.apply(spike);
            rotation.apply(flat);
            EXPECT_NEAR(std::inner_product(spike.begin(), spike.end(), spike.begin(), 0.0), 9, 1e-4);
            EXPECT_NEAR(std::inner_product(spike.begin(), spike.end(), flat.begin(), 0.0), 3, 1e-3);
            for (const float x : spike)
                EXPECT_LT(std::abs(x), 4.5 * 3 / std::sqrt(spike.size()));
            if (first_target.empty())
                first_target = spike;
            EXPECT_EQ(spike, first_target);
        });
    }
}

}  // namespace
}  // namespace braid::test
