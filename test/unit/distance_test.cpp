#include "core/simd/distance.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "simd_targets.h"

namespace braid::simd {
namespace {

using test::for_each_simd_target;

// Every remainder of the widest unrolled loop, then the sizes of real models and the limit.
std::vector<size_t> sizes() {
    std::vector<size_t> result = {384, 3071, 16000};
    for (size_t size = 1; size <= 130; ++size) {
        result.push_back(size);
    }
    return result;
}

// Random elements at an odd address.
template <typename T>
class Sample {
public:
    Sample(size_t size, float scale, std::mt19937& random) : bytes_(1 + size * sizeof(T)) {
        std::uniform_real_distribution<float> uniform(-1, 1);
        for (size_t i = 0; i < size; ++i) {
            const T value(uniform(random) * scale);
            std::memcpy(&bytes_[1 + i * sizeof(T)], &value, sizeof value);
        }
    }
    UnalignedSpan<T> span() const { return {&bytes_[1], bytes_.size() / sizeof(T)}; }

private:
    std::vector<uint8_t> bytes_;
};

template <typename T>
void expect_plain_loop_results(UnalignedSpan<T> a, UnalignedSpan<T> b) {
    double l2 = 0;
    double l1 = 0;
    double product = 0;
    double aa = 0;
    double bb = 0;
    for (size_t i = 0; i < a.size(); ++i) {
        const double x = static_cast<float>(a[i]);
        const double y = static_cast<float>(b[i]);
        l2 += (x - y) * (x - y);
        l1 += std::abs(x - y);
        product += x * y;
        aa += x * x;
        bb += y * y;
    }
    constexpr double kTolerance = 1e-5;
    EXPECT_NEAR(squared_l2(a, b), l2, l2 * kTolerance);
    EXPECT_NEAR(l1_distance(a, b), l1, l1 * kTolerance);
    EXPECT_NEAR(inner_product(a, b), product, std::sqrt(aa * bb) * kTolerance);
    EXPECT_NEAR(squared_norm(a), aa, aa * 1e-13);
    if (aa * bb > 0) {
        EXPECT_NEAR(cosine_distance(a, b), 1 - product / std::sqrt(aa * bb), kTolerance);
        EXPECT_EQ(cosine_distance(a, b), cosine_distance(b, a));
        EXPECT_EQ(cosine_distance(a, a), 0);
    }
    EXPECT_EQ(squared_l2(a, a), 0);
}

template <typename T>
void expect_right_at_scales(std::initializer_list<float> scales) {
    for_each_simd_target([&] {
        std::mt19937 random(1);
        for (const size_t size : sizes()) {
            for (const float scale_a : scales) {
                for (const float scale_b : scales) {
                    SCOPED_TRACE(testing::Message() << size << " of " << scale_a << " and " << scale_b);
                    expect_plain_loop_results(Sample<T>(size, scale_a, random).span(),
                                              Sample<T>(size, scale_b, random).span());
                }
            }
        }
    });
}

TEST(Distance, FloatsOfAnyMagnitudeMatchAPlainLoop) {
    expect_right_at_scales<float>({1e-42F, 1e-22F, 1, 1e19F, 3e38F});
}

TEST(Distance, HalvesOfAnyMagnitudeMatchAPlainLoop) {
    expect_right_at_scales<Half>({1e-6F, 1, 65000});
}

TEST(Distance, CosineOfAZeroVectorIsNaN) {
    for_each_simd_target([] {
        for (const size_t size : {1, 100}) {
            EXPECT_TRUE(std::isnan(cosine_distance(std::vector<float>(size), std::vector<float>(size, 1))));
        }
    });
}

TEST(Distance, BitStringsMatchAPlainLoop) {
    for_each_simd_target([] {
        std::mt19937 random(2);
        for (const size_t size : sizes()) {
            std::vector<uint8_t> a(size);
            std::vector<uint8_t> b(size);
            EXPECT_EQ(jaccard_distance(a, b), 1);
            std::generate(a.begin(), a.end(), std::ref(random));
            std::generate(b.begin(), b.end(), std::ref(random));
            int both = 0;
            int either = 0;
            for (size_t bit = 0; bit < size * 8; ++bit) {
                both += (a[bit / 8] & b[bit / 8]) >> bit % 8 & 1;
                either += (a[bit / 8] | b[bit / 8]) >> bit % 8 & 1;
            }
            EXPECT_EQ(hamming_distance(a, b), static_cast<uint64_t>(either - both));
            EXPECT_DOUBLE_EQ(jaccard_distance(a, b), 1 - static_cast<double>(both) / either);
        }
    });
}

}  // namespace
}  // namespace braid::simd
