// Partitioners: which lists hold a row, and in what order a query should read them.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/vector/matrix.h"
#include "core/vector/metric.h"

namespace braid::lists {

// A list, as one query sees it.
struct Probe {
    size_t rank;  // from 0
    float gap;    // its score, less the best list's
};

class Partitioner {
public:
    virtual ~Partitioner() = default;

    virtual size_t lists() const = 0;
    // Each table has an equal run of the lists, and holds every row once.
    virtual size_t tables() const { return 1; }
    // Writes tables() lists for each row.
    virtual void assign(MatrixView rows, uint32_t* lists) const = 0;
    // What the list's rows are stored as offsets from.
    virtual std::span<const float> origin(uint32_t list) const = 0;

    // Writes a score for each list; the best is the least.
    virtual void score(std::span<const float> query, float* scores) const = 0;
    // How unlikely the list is to hold a row nearer than `distance`, on a scale that suits all queries alike.
    // It never falls as the rank grows.
    virtual float remoteness(Probe probe, float distance) const = 0;
};

// `spreads` are the mean squared distances of each centroid's rows from it.
std::unique_ptr<Partitioner> make_centroid_partitioner(Matrix centroids, std::vector<float> spreads,
                                                       Metric metric);

// Each table has `bits` rows of `planes`, and a list for each pattern of the sides that a row can be on.
std::unique_ptr<Partitioner> make_hash_partitioner(MatrixView planes, size_t bits, std::vector<float> origin);

// Normals whose directions are uniform.
Matrix random_planes(size_t count, size_t dims, uint64_t seed);

}  // namespace braid::lists
