// The index measures its own recall, and chooses its codes, as it grows and as its rows change.
#pragma once

#include "hnsw/misses.h"

namespace braid::hnsw {

// Measures recall against the width of the beam, stores the curve, and schedules the first tuning.
void tune_after_build(Graph& graph);

// Once enough rows have come or gone: trains a new codec if the old one no longer suits, and measures.
// Without haste, it also measures again after a partial measurement.
void tune_if_due(Graph& graph, Relation heap, Haste haste);

// The beam that finds `target_recall` of the ten nearest rows, with a margin. Infinite if none is known to.
double width_for(const Meta& meta, double target_recall);
// The recall that was measured with a beam of at most this width.
double recall_at(const Meta& meta, double width);

}  // namespace braid::hnsw
