// k-means under squared L2 distance. Results depend only on the input. All of it is cancellable.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/simd/matrix.h"
#include "core/simd/panel.h"
#include "core/vector/matrix.h"

namespace braid {

// Finds the nearest of a fixed set of centroids. Rounding may pick one that is nearly as near.
class CentroidFinder {
public:
    explicit CentroidFinder(MatrixView centroids);

    size_t size() const { return squared_norms_.size(); }
    void assign(MatrixView rows, uint32_t* nearest) const;

    // Centroids are held as offsets from their mean, or a large common offset would swamp the products.
    std::span<const float> mean() const { return mean_; }
    std::span<const float> squared_norms() const { return squared_norms_; }
    // Writes each row's inner products with the offsets, to rows of `out` that may be wider than size().
    void products(MatrixView rows, Matrix& out) const;

private:
    bool are_far_apart(MatrixView offsets) const;
    void round_to_bytes(MatrixView offsets);

    std::vector<float> mean_;
    std::vector<float> squared_norms_;
    // One or the other. Bytes are four times as fast, but cannot tell close centroids apart.
    simd::PackedMatrix floats_;
    simd::Panel bytes_;
};

struct Clusters {
    Matrix centroids;
    // The mean squared distance of each centroid's rows from it.
    std::vector<float> spreads{};
};

// One of Lloyd's iterations, for callers whose rows come in parts or lie in several processes.
class LloydStep {
public:
    explicit LloydStep(MatrixView centroids);

    void add(MatrixView rows);
    // What add() has gathered. The totals of steps from the same centroids may be summed element by element.
    std::span<float> totals() { return totals_.values(); }
    // The moved centroids. One that drew almost no rows goes to split a crowded cluster.
    Clusters finish(uint64_t seed) const;

private:
    MatrixView centroids_;
    CentroidFinder finder_;
    // For each centroid: its rows' summed offsets from it, their squared lengths, and their count.
    Matrix totals_;
};

// Returns min(count, rows.rows) centroids.
Clusters find_clusters(MatrixView rows, size_t count, int iterations);

// The same clusters, in an order in which every run of them covers a compact region.
Clusters order_by_proximity(const Clusters& clusters);

std::vector<float> mean_row(MatrixView rows);

}  // namespace braid
