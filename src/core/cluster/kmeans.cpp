#include "core/cluster/kmeans.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/random.h"
#include "core/simd/distance.h"

namespace braid {
namespace {

constexpr size_t kBlockRows = 96;
// A cluster with less than this share of the average cluster's rows is not worth a centroid.
constexpr double kStarvedShare = 0.1;

Matrix centered(MatrixView rows, std::span<const float> mean) {
    Matrix result(rows.rows, rows.dims);
    for (size_t row = 0; row < rows.rows; ++row)
        simd::add_scaled(rows[row], -1, mean.data(), result[row].data());
    return result;
}

}  // namespace

std::vector<float> mean_row(MatrixView rows) {
    std::vector<float> mean(rows.dims);
    for (size_t row = 0; row < rows.rows; ++row)
        simd::add_scaled(mean, 1.0F / rows.rows, rows[row].data(), mean.data());
    return mean;
}

Matrix sample_rows(MatrixView rows, size_t count, uint64_t seed) {
    std::vector<uint32_t> order(rows.rows);
    std::iota(order.begin(), order.end(), 0);
    Random random(seed);
    Matrix sample(std::min(count, rows.rows), rows.dims);
    for (size_t i = 0; i < sample.rows(); ++i) {
        std::swap(order[i], order[i + random.below(rows.rows - i)]);
        std::ranges::copy(rows[order[i]], sample[i].begin());
    }
    return sample;
}

CentroidFinder::CentroidFinder(MatrixView centroids) : mean_(mean_row(centroids)) {
    const Matrix rows = centered(centroids, mean_);
    for (size_t i = 0; i < rows.rows(); ++i)
        squared_norms_.push_back(static_cast<float>(simd::squared_norm(rows[i])));
    centered_ = simd::PackedMatrix(rows);
}

void CentroidFinder::assign(MatrixView rows, uint32_t* nearest) const {
    Matrix products(std::min(kBlockRows, rows.rows), size());
    for (size_t first = 0; first < rows.rows; first += kBlockRows) {
        check_interrupts();
        const Matrix block = centered(rows.slice(first, kBlockRows), mean_);
        simd::inner_products(block, centered_, products.values().data());
        for (size_t i = 0; i < block.rows(); ++i)
            nearest[first + i] = simd::least_index(products[i], -2, squared_norms_.data());
    }
}

LloydStep::LloydStep(MatrixView centroids)
    : centroids_(centroids), finder_(centroids), totals_(centroids.rows, centroids.dims + 2) {}

void LloydStep::add(MatrixView rows) {
    std::vector<uint32_t> nearest(rows.rows);
    finder_.assign(rows, nearest.data());
    std::vector<float> offset(rows.dims);
    for (size_t row = 0; row < rows.rows; ++row) {
        float* total = totals_[nearest[row]].data();
        simd::add_scaled(rows[row], -1, centroids_[nearest[row]].data(), offset.data());
        simd::add_scaled(offset, 1, total, total);
        total[rows.dims] += static_cast<float>(simd::squared_norm(offset));
        total[rows.dims + 1] += 1;
    }
}

Matrix LloydStep::finish(uint64_t seed) const {
    const size_t dims = centroids_.dims;
    Matrix moved(centroids_);
    std::vector<float> counts(moved.rows());
    std::vector<float> spreads(moved.rows());  // root mean square, along one dimension
    for (size_t i = 0; i < moved.rows(); ++i) {
        counts[i] = totals_[i][dims + 1];
        // Squares that overflowed leave the centroid where it is, and so keep it finite.
        if (counts[i] == 0 || !std::isfinite(totals_[i][dims]))
            continue;
        simd::add_scaled(moved[i], 1 / counts[i], totals_[i].data(), moved[i].data());
        spreads[i] = std::sqrt(totals_[i][dims] / counts[i] / dims);
    }

    const double average = std::accumulate(counts.begin(), counts.end(), 0.0) / moved.rows();
    std::vector<uint32_t> crowded;
    for (uint32_t i = 0; i < moved.rows(); ++i) {
        if (counts[i] > average && spreads[i] > 0)
            crowded.push_back(i);
    }
    std::ranges::stable_sort(crowded, {}, [&](uint32_t i) { return counts[i]; });

    Random random(seed);
    for (size_t i = 0; i < moved.rows() && !crowded.empty(); ++i) {
        if (counts[i] >= kStarvedShare * average)
            continue;
        const uint32_t parent = crowded.back();
        crowded.pop_back();
        for (size_t dim = 0; dim < dims; ++dim) {
            const float nudge = (random.fraction() - 0.5F) * spreads[parent];
            moved[i][dim] = moved[parent][dim] + nudge;
            moved[parent][dim] -= nudge;
        }
    }
    return moved;
}

Matrix kmeans(MatrixView rows, size_t count, KMeansOptions options) {
    Matrix centroids = sample_rows(rows, count, options.seed);
    for (int iteration = 0; iteration < options.iterations && centroids.rows() > 0; ++iteration) {
        LloydStep step(centroids);
        step.add(rows);
        centroids = step.finish(options.seed + iteration);
    }
    return centroids;
}

}  // namespace braid
