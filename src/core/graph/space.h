// The geometry that an index's graph lives in. Every codec of the index shares it.
//
//   L2             the vector itself
//   cosine         x / |x|
//   inner product  x / |x|^(4/3), which draws the long vectors, that most queries want, towards the centre.
//                  A higher power makes them hubs that crowd out other links; a lower one hides them.
//   L1, bits       the vector itself, under its own metric
//
// Under the first three, points are then rotated, and distance means squared L2.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "core/quantize/rotation.h"
#include "core/vector/metric.h"
#include "core/vector/sparse.h"

namespace braid::graph {

struct SpaceShape {
    uint32_t dimensions;  // of the column
    uint32_t folded;      // after a sparse vector is hashed into fewer
    uint32_t kept;        // of a point: padded, or cut to fit a page
    Metric metric = Metric::l2;
    bool is_rotated;
    uint16_t unused;

    // `room` is the most bytes that a code may take. With `wants_floats`, float codes must fit in it.
    static SpaceShape choose(Metric metric, size_t dimensions, bool is_sparse, size_t room,
                             bool wants_floats);

    bool is_bits() const { return metric == Metric::hamming || metric == Metric::jaccard; }
    // Distances between points only approximate those between vectors, however precise the codes.
    bool is_sketch() const { return folded < dimensions || kept < folded; }
};

struct Point {
    std::vector<float> values;
    float squared_length = 0;
    double vector_length = 0;
};

class Space {
public:
    explicit Space(const SpaceShape& shape);

    const SpaceShape& shape() const { return shape_; }
    // Fills `values` for place().
    void fold(const SparseView& vector, std::vector<float>& values) const;
    // Turns the vector in `point.values` into a point.
    void place(Point& point) const;

private:
    SpaceShape shape_;
    std::optional<Rotation> rotation_;
};

}  // namespace braid::graph
