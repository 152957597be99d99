#include "core/vector/sparse.h"

#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "core/base/random.h"
#include "core/simd/distance.h"
#include "simd_targets.h"

namespace braid {
namespace {

// One vector in both forms. Its elements are small integers, so every sum is exact.
struct Sample {
    Sample(size_t size, Random& random) : dense(size) {
        const float density = random.fraction() * random.fraction();
        for (size_t i = 0; i < size; ++i) {
            if (random.fraction() < density) {
                dense[i] = static_cast<float>(2 * static_cast<int>(random.below(4)) - 3);
                indices.push_back(static_cast<int32_t>(i));
                values.push_back(dense[i]);
            }
        }
    }
    SparseView sparse() const { return {static_cast<int>(dense.size()), indices, values}; }

    std::vector<float> dense;
    std::vector<int32_t> indices;
    std::vector<float> values;
};

TEST(Sparse, DistancesAreThoseOfTheDenseForm) {
    test::for_each_simd_target([] {
        Random random(1);
        for (int i = 0; i < 2000; ++i) {
            const size_t size = 1 + random.below(400);
            const Sample a(size, random);
            const Sample b(size, random);
            ASSERT_EQ(simd::squared_l2(a.sparse(), b.sparse()), simd::squared_l2(a.dense, b.dense));
            ASSERT_EQ(simd::l1_distance(a.sparse(), b.sparse()), simd::l1_distance(a.dense, b.dense));
            ASSERT_EQ(simd::inner_product(a.sparse(), b.sparse()), simd::inner_product(a.dense, b.dense));
            if (a.values.empty() || b.values.empty()) {
                ASSERT_TRUE(std::isnan(simd::cosine_distance(a.sparse(), b.sparse())));
            } else {
                ASSERT_EQ(simd::cosine_distance(a.sparse(), b.sparse()),
                          simd::cosine_distance(a.dense, b.dense));
            }
        }
    });
}

TEST(Sparse, SwappingTheArgumentsChangesNoBit) {
    Random random(3);
    for (int i = 0; i < 5000; ++i) {
        Sample a(40, random);
        const Sample b(40, random);
        for (float& value : a.values) {
            value *= std::ldexp(1 + random.fraction(), static_cast<int>(random.below(30)));
        }
        ASSERT_EQ(simd::squared_l2(a.sparse(), b.sparse()), simd::squared_l2(b.sparse(), a.sparse()));
    }
}

TEST(Sparse, OrderIsThatOfTheDenseForm) {
    Random random(2);
    for (int i = 0; i < 20000; ++i) {
        // With one seed, the shorter is the start of the longer.
        Random twin = random;
        const size_t limit = i % 2 == 0 ? 5 : 100;
        const Sample a(1 + i % limit, random);
        const Sample b(1 + random.below(limit), i % 3 == 0 ? twin : random);
        ASSERT_EQ(compare(a.sparse(), b.sparse()), (a.dense > b.dense) - (a.dense < b.dense));
    }
}

}  // namespace
}  // namespace braid
