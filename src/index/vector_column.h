// The first column of a vector index.
#pragma once

#include <vector>

#include "core/vector/metric.h"
#include "pg/fence.h"
#include "types/vector/datum.h"

namespace braid::index {

struct VectorColumn {
    types::VectorType type;
    Metric metric;
    // 0 if the column declares none: then the first row fixes them.
    int declared_dimensions;

    static VectorColumn of(Relation index);

    // Detoasts a value and copies it into `out`, which it resizes. False for a vector that has no
    // distance to any other: a zero vector under cosine.
    bool read(Datum value, std::vector<float>& out) const;
};

// The error for a row whose vector is not of the size that the index holds.
void check_row_dimensions(Relation index, size_t held, size_t given);

}  // namespace braid::index
