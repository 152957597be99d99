// Trial searches for stored points, which show how many near rows a beam of each width misses.
#pragma once

#include <cmath>

#include "hnsw/graph.h"

namespace braid::hnsw {

// With a writer waiting, a large index is measured against only a part of its rows.
enum class Haste { none, writer_waits };

inline constexpr size_t kNearest = 10;

inline double curve_width(double point) {
    return kNearest * std::exp2(point / 2);
}

struct Measurement {
    MissCurve misses;
    bool is_partial;
};

// Nothing if the graph is too small to tell.
std::optional<Measurement> measure_misses(Graph& graph, Haste haste);

// Up to `count` nodes that hold rows, from all over the index.
std::vector<NodeId> sample_nodes(const Graph& graph, size_t count);

}  // namespace braid::hnsw
