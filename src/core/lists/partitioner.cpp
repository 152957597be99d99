#include "core/lists/partitioner.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "core/base/random.h"
#include "core/cluster/kmeans.h"
#include "core/lists/model.h"
#include "core/simd/distance.h"

namespace braid::lists {
namespace {

class CentroidPartitioner final : public Partitioner {
public:
    CentroidPartitioner(Matrix centroids, std::vector<float> spreads, Metric metric)
        : centroids_(std::move(centroids)),
          finder_(centroids_),
          offsets_(std::move(spreads)),
          is_product_(metric == Metric::inner_product) {
        // A query's neighbours favour tight lists, but its largest products favour wide ones.
        if (is_product_) {
            const double total = std::accumulate(offsets_.begin(), offsets_.end(), 0.0);
            per_radius_ = unit_factor(std::sqrt(total / static_cast<double>(offsets_.size())));
            for (float& offset : offsets_)
                offset = -kRadiusWeight * std::sqrt(offset) * per_radius_;
        } else {
            simd::add_scaled(finder_.squared_norms(), kSpreadWeight, offsets_.data(), offsets_.data());
        }
    }

    size_t lists() const override { return centroids_.rows(); }
    void assign(MatrixView rows, uint32_t* lists) const override { finder_.assign(rows, lists); }
    std::span<const float> origin(uint32_t list) const override { return centroids_[list]; }

    void score(std::span<const float> query, float* scores) const override {
        std::vector<float> vector(query.begin(), query.end());
        if (is_product_)
            normalize_for(Metric::cosine, vector);
        else
            simd::add_scaled(query, -1, finder_.mean().data(), vector.data());
        Matrix products;
        finder_.products(MatrixView::of_row(vector), products);
        simd::add_scaled(offsets_, is_product_ ? -per_radius_ : -2, products[0].data(), scores);
    }

    // The gap alone misjudges some queries and the rank others. Together they read a third fewer rows.
    float remoteness(Probe probe, float distance) const override {
        if (probe.gap == 0)
            return 0;
        const float gap = is_product_ ? probe.gap : probe.gap / std::max(distance, 0.0F);
        return gap * std::sqrt(static_cast<float>(probe.rank + 1));
    }

private:
    static constexpr float kSpreadWeight = 0.3F;
    static constexpr float kRadiusWeight = 0.1F;

    Matrix centroids_;
    CentroidFinder finder_;
    std::vector<float> offsets_;
    bool is_product_;
    float per_radius_ = 0;
};

class HashPartitioner final : public Partitioner {
public:
    HashPartitioner(MatrixView planes, size_t bits, std::vector<float> origin)
        : planes_(planes), bits_(bits), origin_(std::move(origin)) {}

    size_t lists() const override { return tables() << bits_; }
    size_t tables() const override { return planes_.rows() / bits_; }
    std::span<const float> origin(uint32_t) const override { return origin_; }

    void assign(MatrixView rows, uint32_t* lists) const override {
        Matrix heights(rows.rows, planes_.rows());
        simd::inner_products(rows, planes_, heights.values().data());
        const float* height = heights.values().data();
        for (size_t entry = 0; entry < rows.rows * tables(); ++entry) {
            lists[entry] = static_cast<uint32_t>(entry % tables() << bits_);
            for (size_t bit = 0; bit < bits_; ++bit)
                lists[entry] |= static_cast<uint32_t>(*height++ > 0) << bit;
        }
    }

    // Multi-probe order: a bucket costs the query's distance from each plane that it must cross to get there.
    void score(std::span<const float> query, float* scores) const override {
        std::vector<float> heights(planes_.rows());
        simd::inner_products(MatrixView::of_row(query), planes_, heights.data());
        for (size_t table = 0; table < tables(); ++table, scores += size_t{1} << bits_) {
            scores[0] = 0;
            for (size_t bit = 0; bit < bits_; ++bit) {
                const float height = heights[table * bits_ + bit];
                const size_t known = size_t{1} << bit;
                for (size_t bucket = 0; bucket < known; ++bucket) {
                    scores[known + bucket] = scores[bucket] + std::max(-height, 0.0F);
                    scores[bucket] += std::max(height, 0.0F);
                }
            }
        }
    }

    // For a row at an angle from the query, the log odds against crossing a plane are nearly proportional
    // to the query's distance from the plane over that angle's tangent.
    float remoteness(Probe probe, float distance) const override {
        const float cosine = std::clamp(1 - distance / 2, 0.0F, 1.0F);
        return probe.gap == 0 ? 0 : probe.gap * cosine / std::sqrt(1 - cosine * cosine);
    }

private:
    simd::PackedMatrix planes_;
    size_t bits_;
    std::vector<float> origin_;
};

}  // namespace

std::unique_ptr<Partitioner> make_centroid_partitioner(Matrix centroids, std::vector<float> spreads,
                                                       Metric metric) {
    return std::make_unique<CentroidPartitioner>(std::move(centroids), std::move(spreads), metric);
}

std::unique_ptr<Partitioner> make_hash_partitioner(MatrixView planes, size_t bits,
                                                   std::vector<float> origin) {
    return std::make_unique<HashPartitioner>(planes, bits, std::move(origin));
}

Matrix random_planes(size_t count, size_t dims, uint64_t seed) {
    Random random(seed);
    Matrix planes(count, dims);
    for (float& element : planes.values()) {
        const float radius = std::sqrt(-2 * std::log(1 - random.fraction()));
        element = radius * std::cos(2 * std::numbers::pi_v<float> * random.fraction());
    }
    return planes;
}

}  // namespace braid::lists
