// Training the next generation's centroids a region at a time. A region is a run of the current lists, which
// lie near each other, and each step adds a blob of centroids to the draft.
#pragma once

#include "core/cluster/kmeans.h"
#include "ivf/table_vectors.h"

namespace braid::ivf {

// Gives the next region its share of `centroids`, by its number of rows. If its lists are long, only
// reads a part of them. Returns the progress to store.
Progress extend_draft(const Writer& writer, const Meta& meta, const Generation& current, TableVectors& table,
                      size_t centroids);

Clusters read_draft(Relation index, const Meta& meta, size_t dims);

}  // namespace braid::ivf
