// k-means under squared L2 distance. Results depend only on the input and the seed. All of it is cancellable.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/matrix.h"
#include "core/simd/matrix.h"

namespace braid {

// Finds the nearest of a fixed set of centroids. Rounding may pick one that is nearly as near.
class CentroidFinder {
public:
    explicit CentroidFinder(MatrixView centroids);

    size_t size() const { return squared_norms_.size(); }
    void assign(MatrixView rows, uint32_t* nearest) const;

private:
    // Products are taken about the centroids' mean, or a large common offset would swamp them.
    std::vector<float> mean_;
    std::vector<float> squared_norms_;
    simd::PackedMatrix centered_;
};

// One of Lloyd's iterations, for callers whose rows come in parts or lie in several processes.
class LloydStep {
public:
    explicit LloydStep(MatrixView centroids);

    void add(MatrixView rows);
    // What add() has gathered. The totals of steps from the same centroids may be summed element by element.
    std::span<float> totals() { return totals_.values(); }
    // The moved centroids. One that drew almost no rows goes to split a crowded cluster.
    Matrix finish(uint64_t seed) const;

private:
    MatrixView centroids_;
    CentroidFinder finder_;
    Matrix
        totals_;  // for each centroid: its rows' summed offsets from it, their squared lengths, their count
};

struct KMeansOptions {
    int iterations = 10;
    uint64_t seed = 1;
};

// Returns min(count, rows.rows) centroids.
Matrix kmeans(MatrixView rows, size_t count, KMeansOptions options = {});

// Up to `count` of the rows, in random order, none taken twice.
Matrix sample_rows(MatrixView rows, size_t count, uint64_t seed);

std::vector<float> mean_row(MatrixView rows);

}  // namespace braid
