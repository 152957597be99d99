#include "core/cluster/kmeans.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/base/random.h"
#include "core/error.h"
#include "core/simd/distance.h"
#include "core/simd/int8.h"
#include "core/simd/lists.h"

namespace braid {
namespace {

constexpr size_t kBlockRows = 96;
constexpr size_t kLeastDimsForBytes = 64;
constexpr size_t kLeastCentroidsForBytes = 64;
constexpr int kUnsignedZero = 128;
// A cluster with less than this share of the average cluster's rows is not worth a centroid.
constexpr double kStarvedShare = 0.1;

Matrix centered(MatrixView rows, std::span<const float> mean) {
    Matrix result(rows.rows, rows.dims);
    for (size_t row = 0; row < rows.rows; ++row)
        simd::add_scaled(rows[row], -1, mean.data(), result[row].data());
    return result;
}

// Up to `count` of the rows, in random order, none taken twice.
Matrix sample_rows(MatrixView rows, size_t count) {
    std::vector<uint32_t> order(rows.rows);
    std::iota(order.begin(), order.end(), 0);
    Random random(1);
    Matrix sample(std::min(count, rows.rows), rows.dims);
    for (size_t i = 0; i < sample.rows(); ++i) {
        std::swap(order[i], order[i + random.below(rows.rows - i)]);
        std::ranges::copy(rows[order[i]], sample[i].begin());
    }
    return sample;
}

size_t words_for(size_t dims) {
    return (dims + 3) / 4;
}

struct Rounding {
    float step;
    int32_t sum;
};

Rounding round_row(std::span<const float> row, int most, int8_t* levels) {
    const float step = simd::largest_magnitude(row) / static_cast<float>(most);
    return {step, simd::round_to_bytes(row, std::isnormal(step) ? 1 / step : 0, levels)};
}

// Splits the clusters in halves across the line between their two centres, and each half again.
void sort_by_proximity(MatrixView centroids, std::span<uint32_t> order) {
    constexpr size_t kUnordered = 16;
    constexpr size_t kSampled = 256;
    if (order.size() <= kUnordered)
        return;
    Matrix sample(0, centroids.dims);
    for (size_t i = 0; i < order.size(); i += order.size() / kSampled + 1)
        sample.append(centroids[order[i]]);
    Matrix poles = find_clusters(sample, 2, 3).centroids;
    simd::add_scaled(poles[0], -1, poles[1].data(), poles[0].data());
    std::vector<std::pair<double, uint32_t>> places;
    for (const uint32_t i : order) {
        const double place = simd::inner_product(centroids[i], poles[0]);
        places.emplace_back(std::isnan(place) ? 0 : place, i);
    }
    std::ranges::sort(places);
    std::ranges::transform(places, order.begin(), [](const auto& place) { return place.second; });
    sort_by_proximity(centroids, order.first(order.size() / 2));
    sort_by_proximity(centroids, order.subspan(order.size() / 2));
}

}  // namespace

std::vector<float> mean_row(MatrixView rows) {
    std::vector<float> mean(rows.dims);
    for (size_t row = 0; row < rows.rows; ++row)
        simd::add_scaled(mean, 1.0F / rows.rows, rows[row].data(), mean.data());
    return mean;
}

CentroidFinder::CentroidFinder(MatrixView centroids) : mean_(mean_row(centroids)) {
    const Matrix offsets = centered(centroids, mean_);
    for (size_t i = 0; i < offsets.rows(); ++i)
        squared_norms_.push_back(static_cast<float>(simd::inner_product(offsets[i], offsets[i])));
    if (offsets.dims() >= kLeastDimsForBytes && offsets.rows() >= kLeastCentroidsForBytes &&
        are_far_apart(offsets))
        round_to_bytes(offsets);
    else
        floats_ = simd::PackedMatrix(offsets);
}

// Rounding moves a squared distance by about a five-hundredth of the squared norms.
bool CentroidFinder::are_far_apart(MatrixView offsets) const {
    constexpr size_t kTrials = 32;
    constexpr size_t kToleratedTrials = 3;
    constexpr float kLeastGap = 0.02F;
    const Matrix trials = sample_rows(offsets, kTrials);
    Matrix products(offsets.rows, trials.rows());
    simd::inner_products(offsets, simd::PackedMatrix(trials), products.values().data());
    size_t crowded = 0;
    for (size_t trial = 0; trial < trials.rows(); ++trial) {
        const auto norm = static_cast<float>(simd::inner_product(trials[trial], trials[trial]));
        size_t close = 0;  // counts the trial itself
        for (size_t i = 0; i < offsets.rows; ++i)
            close += !(norm + squared_norms_[i] - 2 * products[i][trial] > kLeastGap * norm);
        crowded += close > 1;
    }
    return crowded <= kToleratedTrials;
}

void CentroidFinder::round_to_bytes(MatrixView offsets) {
    std::vector<int8_t> levels(words_for(offsets.dims) * 4);
    bytes_.reset(offsets.rows, words_for(offsets.dims));
    for (size_t i = 0; i < offsets.rows; ++i) {
        const float step = round_row(offsets[i], kUnsignedZero - 1, levels.data()).step;
        for (size_t dim = 0; dim < offsets.dims; ++dim)
            levels[dim] = static_cast<int8_t>(levels[dim] + kUnsignedZero);
        bytes_.set_column(i, levels.data(), 0, step);
    }
}

void CentroidFinder::products(MatrixView rows, Matrix& out) const {
    const size_t stride = floats_.rows() > 0 ? size() : bytes_.stride();
    if (out.rows() < rows.rows || out.dims() != stride)
        out = Matrix(rows.rows, stride);
    if (floats_.rows() > 0) {
        simd::inner_products(rows, floats_, out.values().data());
        return;
    }
    const size_t row_bytes = words_for(rows.dims) * 4;
    std::vector<int8_t> levels(rows.rows * row_bytes);
    std::vector<simd::PanelRow> rounded(rows.rows);
    for (size_t i = 0; i < rows.rows; ++i) {
        const auto [step, sum] = round_row(rows[i], simd::kMaxLevelFor8Bits, &levels[i * row_bytes]);
        rounded[i] = {&levels[i * row_bytes], 0, -step, kUnsignedZero * sum};
    }
    bytes_.distances(simd::WordSum::byte_products, rounded, out.values().data());
}

void CentroidFinder::assign(MatrixView rows, uint32_t* nearest) const {
    Matrix block_products;
    for (size_t first = 0; first < rows.rows; first += kBlockRows) {
        check_interrupts();
        const Matrix block = centered(rows.slice(first, kBlockRows), mean_);
        products(block, block_products);
        for (size_t i = 0; i < block.rows(); ++i)
            nearest[first + i] =
                simd::least_index(block_products[i].first(size()), -2, squared_norms_.data());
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
        total[rows.dims] += static_cast<float>(simd::inner_product(offset, offset));
        total[rows.dims + 1] += 1;
    }
}

Clusters LloydStep::finish(uint64_t seed) const {
    const size_t dims = centroids_.dims;
    Matrix moved(centroids_);
    std::vector<float> counts(moved.rows());
    std::vector<float> spreads(moved.rows());
    for (size_t i = 0; i < moved.rows(); ++i) {
        counts[i] = totals_[i][dims + 1];
        // Squares that overflowed leave the centroid where it is, and so keep it finite.
        if (counts[i] == 0 || !std::isfinite(totals_[i][dims]))
            continue;
        simd::add_scaled(moved[i], 1 / counts[i], totals_[i].data(), moved[i].data());
        spreads[i] = totals_[i][dims] / counts[i];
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
        spreads[i] = spreads[parent];
        const float deviation = std::sqrt(spreads[parent] / dims);
        for (size_t dim = 0; dim < dims; ++dim) {
            const float nudge = (random.fraction() - 0.5F) * deviation;
            moved[i][dim] = moved[parent][dim] + nudge;
            moved[parent][dim] -= nudge;
        }
    }
    return {std::move(moved), std::move(spreads)};
}

Clusters find_clusters(MatrixView rows, size_t count, int iterations) {
    Clusters clusters{sample_rows(rows, count)};
    clusters.spreads.resize(clusters.centroids.rows());
    for (int iteration = 0; iteration < iterations && !clusters.spreads.empty(); ++iteration) {
        LloydStep step(clusters.centroids);
        step.add(rows);
        clusters = step.finish(iteration + 1);
    }
    return clusters;
}

Clusters order_by_proximity(const Clusters& clusters) {
    std::vector<uint32_t> order(clusters.centroids.rows());
    std::iota(order.begin(), order.end(), 0);
    sort_by_proximity(clusters.centroids, order);
    Clusters ordered{Matrix(0, clusters.centroids.dims())};
    ordered.centroids.reserve(order.size());
    for (const uint32_t i : order) {
        ordered.centroids.append(clusters.centroids[i]);
        ordered.spreads.push_back(clusters.spreads[i]);
    }
    return ordered;
}

}  // namespace braid
