#include "core/cluster/kmeans.h"

#include "simd_targets.h"

#include <algorithm>

#include "random_rows.h"

namespace braid::test {
namespace {

TEST(MatrixProduct, MatchesPlainLoopsForEveryRemainder) {
    for_each_simd_target([] {
        for (const size_t rows : {1, 5, 6, 15}) {
            for (const size_t columns : {1, 31, 32, 70}) {
                const Matrix a = normal_rows(rows, 19, 1);
                const Matrix b = normal_rows(columns, 19, 2);
                Matrix products(rows, columns);
                simd::inner_products(a, simd::PackedMatrix(b), products.values().data());
                for (size_t i = 0; i < rows * columns; ++i)
                    ASSERT_NEAR(products.values()[i], plain_product(a[i / columns], b[i % columns]), 1e-4);
            }
        }
    });
}

TEST(CentroidFinder, FindsTheNearestDespiteALargeOffset) {
    for (const size_t dims : {3, 100}) {
        Matrix centroids = normal_rows(53, dims, 1);
        Matrix rows = normal_rows(200, dims, 2);
        for (Matrix* matrix : {&centroids, &rows}) {
            for (float& value : matrix->values())
                value += 10000;
        }
        for_each_simd_target([&] {
            std::vector<uint32_t> nearest(rows.rows());
            CentroidFinder(centroids).assign(rows, nearest.data());
            for (size_t row = 0; row < rows.rows(); ++row) {
                const double found = plain_squared_l2(rows[row], centroids[nearest[row]]);
                for (size_t i = 0; i < centroids.rows(); ++i)
                    ASSERT_LE(found, 1.01 * plain_squared_l2(rows[row], centroids[i]));
            }
        });
    }
}

TEST(KMeans, CutsALineIntoEvenParts) {
    Matrix line(4000, 1);
    for (size_t i = 0; i < line.rows(); ++i)
        line[i][0] = static_cast<float>(i);
    Matrix centroids = find_clusters(line, 4, 60).centroids;
    std::ranges::sort(centroids.values());
    for (size_t i = 0; i < 4; ++i)
        EXPECT_NEAR(centroids[i][0], 500 + 1000 * i, 10);
}

TEST(KMeans, StaysFiniteOnEqualAndHugeRows) {
    Matrix rows = normal_rows(100, 4, 1);
    std::fill_n(rows.values().begin(), 200, 1.0F);
    std::fill_n(rows.values().begin(), 8, 3e38F);
    std::fill_n(rows.values().begin(), 4, -3e38F);
    const Matrix centroids = find_clusters(rows, 20, 10).centroids;
    EXPECT_TRUE(std::ranges::all_of(centroids.values(), [](float value) { return std::isfinite(value); }));
    EXPECT_EQ(find_clusters(rows, 500, 10).centroids.rows(), 100U);
}

}  // namespace
}  // namespace braid::test
