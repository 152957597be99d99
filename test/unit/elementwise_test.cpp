#include "core/simd/elementwise.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

#include "core/base/random.h"
#include "simd_targets.h"

namespace braid::simd {
namespace {

template <typename T>
std::vector<float> widen(const std::vector<T>& elements) {
    return {elements.begin(), elements.end()};
}

// Runs body(kernels, a, b) on every target, for each remainder of the widest loop. A third of `a` is zero.
template <Element T, typename Body>
void for_each_case(Body body) {
    test::for_each_simd_target([&] {
        Random random(1);
        for (size_t size = 1; size <= 130; ++size) {
            std::vector<T> a(size);
            std::vector<T> b(size);
            for (size_t i = 0; i < size; ++i) {
                a[i] = T(random.below(3) == 0 ? -0.0F : random.fraction() * 8 - 4);
                b[i] = T(random.fraction() + 1);
            }
            body(elementwise<T>(), a, b);
        }
    });
}

template <typename T>
class Kernels : public testing::Test {};
using Elements = testing::Types<float, Half>;
TYPED_TEST_SUITE(Kernels, Elements);

TYPED_TEST(Kernels, ComputeAsAPlainLoop) {
    using T = TypeParam;
    for_each_case<T>([](const Elementwise<T>& kernels, const std::vector<T>& a, const std::vector<T>& b) {
        std::vector<T> out(a.size());
        const auto expect = [&](bool finite, const std::function<double(double, double)>& compute) {
            EXPECT_TRUE(finite);
            for (size_t i = 0; i < a.size(); ++i) {
                const double exact = compute(static_cast<float>(a[i]), static_cast<float>(b[i]));
                ASSERT_EQ(static_cast<float>(out[i]), static_cast<float>(T(static_cast<float>(exact))));
            }
        };
        expect(kernels.add(a, b, out.data()), std::plus());
        expect(kernels.subtract(a, b, out.data()), std::minus());
        expect(kernels.multiply(a, b, out.data()), std::multiplies());
        expect(kernels.scale(a, 0.3, out.data()), [](double x, double) { return x * 0.3; });
        expect(kernels.convert(a, out.data()), [](double x, double) { return x; });

        std::vector<double> sums(a.size());
        kernels.accumulate(a, sums.data());
        kernels.accumulate(b, sums.data());
        expect(kernels.convert(sums, out.data()), std::plus());
        std::vector<int32_t> integers(a.size());
        std::ranges::transform(a, integers.begin(), [](T x) { return static_cast<float>(x) * 4096; });
        expect(kernels.convert(integers, out.data()), [](double x, double) { return std::trunc(x * 4096); });
    });
}

TYPED_TEST(Kernels, NoticeOneResultThatDoesNotFit) {
    using T = TypeParam;
    constexpr bool kHalf = std::same_as<T, Half>;
    for_each_case<T>([](const Elementwise<T>& kernels, std::vector<T> a, const std::vector<T>&) {
        std::vector<T> out(a.size());
        const size_t place = a.size() * 2 / 3;
        for (const float value : {NAN, -INFINITY}) {
            a[place] = T(value);
            EXPECT_FALSE(kernels.convert(a, out.data()));
        }
        a[place] = T(kHalf ? 65504 : 3e38F);
        EXPECT_TRUE(kernels.convert(a, out.data()));
        EXPECT_FALSE(kernels.add(a, a, out.data()));
        EXPECT_FALSE(is_finite(out[place]));
        EXPECT_FALSE(kernels.scale(a, 2, out.data()));
        a[place] = T(kHalf ? 1e-4F : 1e-30F);
        EXPECT_FALSE(kernels.multiply(a, a, out.data()));
    });
}

TYPED_TEST(Kernels, FindTheFirstDifference) {
    using T = TypeParam;
    for_each_case<T>([](const Elementwise<T>& kernels, const std::vector<T>& a, std::vector<T> b) {
        // Adding zero changes the sign of a zero, which is no difference.
        std::ranges::transform(a, b.begin(), [](T x) { return T(static_cast<float>(x) + 0.0F); });
        EXPECT_EQ(kernels.first_difference(a, b), a.size());
        for (size_t i = a.size(); i-- > 0;) {
            b[i] = T(9.0F);
            ASSERT_EQ(kernels.first_difference(a, b), i);
        }
    });
}

TYPED_TEST(Kernels, PackAndReorder) {
    using T = TypeParam;
    for_each_case<T>([](const Elementwise<T>& kernels, const std::vector<T>& a, const std::vector<T>&) {
        std::vector<uint8_t> signs((a.size() + 7) / 8);
        std::vector<int32_t> indices;
        std::vector<float> values;
        std::vector<uint8_t> swapped;
        for (size_t i = 0; i < a.size(); ++i) {
            const auto value = static_cast<float>(a[i]);
            signs[i / 8] |= value > 0 ? 0x80 >> i % 8 : 0;
            if (value != 0) {
                indices.push_back(static_cast<int32_t>(i));
                values.push_back(value);
            }
            const auto* bytes = reinterpret_cast<const uint8_t*>(&a[i]);
            std::reverse_copy(bytes, bytes + sizeof(T), std::back_inserter(swapped));
        }

        std::vector<uint8_t> bytes(signs.size(), 0xFF);
        kernels.mark_positive(a, bytes.data());
        EXPECT_EQ(bytes, signs);
        bytes.resize(swapped.size());
        kernels.swap_bytes(a, bytes.data());
        EXPECT_EQ(bytes, swapped);

        // One more place than is needed, which must stay as it is.
        std::vector<int32_t> found_indices(kernels.count_nonzero(a) + 1, -1);
        std::vector<float> found_values(found_indices.size(), -1);
        kernels.gather_nonzero(a, found_indices.data(), found_values.data());
        indices.push_back(-1);
        values.push_back(-1);
        EXPECT_EQ(found_indices, indices);
        EXPECT_EQ(found_values, values);
    });
}

TEST(HalfKernels, RoundEveryTieToEven) {
    std::vector<float> ties;
    std::vector<Half> expected;
    for (uint16_t bits = 0; bits < 0x7BFF; ++bits) {
        const auto next = static_cast<uint16_t>(bits + 1);
        const auto low = std::bit_cast<Half>(bits);
        const auto high = std::bit_cast<Half>(next);
        ties.push_back((static_cast<float>(low) + static_cast<float>(high)) / 2);
        expected.push_back(bits % 2 == 0 ? low : high);
    }
    test::for_each_simd_target([&] {
        std::vector<Half> rounded(ties.size());
        EXPECT_TRUE(elementwise<Half>().convert(ties, rounded.data()));
        EXPECT_EQ(widen(rounded), widen(expected));
    });
}

}  // namespace
}  // namespace braid::simd
