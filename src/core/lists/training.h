// Choosing a model's sizes, and making the model from a sample of rows.
#pragma once

#include <optional>

#include "core/cluster/kmeans.h"
#include "core/lists/model.h"

namespace braid::lists {

enum class Family : uint8_t { ivfpq, ivfflat, lsh };

// What the user asked for, and what the storage allows. A size of 0 is chosen automatically.
struct Design {
    Family family;
    Metric metric;
    size_t block_bytes;
    size_t filter_bytes;
    size_t lists = 0;
    size_t subvectors = 0;
    size_t code_bits = 4;
    std::optional<bool> opq{};
    bool is_anisotropic = true;
    size_t hash_bits = 0;
    size_t tables = 0;
    // How many times the automatic code was found too coarse.
    uint32_t refinements = 0;
};

// Fewer rows are kept in one list, and searched exactly.
inline constexpr size_t kLeastTrainingRows = 1000;
inline constexpr size_t kSampleRowsPerList = 32;
inline constexpr int kLloydIterations = 8;

// The memory that one process takes to train so many centroids, or to load them.
constexpr size_t training_bytes(size_t centroids, size_t dims) {
    constexpr size_t kCopies = 5;
    return kCopies * centroids * dims * sizeof(float);
}

// Throws if no model of this design can hold vectors of this size.
void check_design(const Design& design, size_t dims);
bool can_refine(const Design& design, size_t dims);

// How many centroids to train; 0 if the design has none.
size_t planned_centroids(const Design& design, size_t dims, size_t rows, size_t memory);
// How many rows train_model wants.
size_t planned_sample(const Design& design, size_t dims);

// One list around `origin`.
ModelData untrained_model(const Design& design, std::span<const float> origin);

bool can_train(const Design& design, size_t rows, MatrixView sample, const Clusters& clusters);
// Cancellable.
ModelData train_model(const Design& design, size_t rows, MatrixView sample, const Clusters& clusters);

}  // namespace braid::lists
