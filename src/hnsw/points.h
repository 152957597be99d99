// From the values of the indexed column to points of the graph's space.
#pragma once

#include "hnsw/format.h"
#include "index/vector_column.h"

namespace braid::hnsw {

// A detoasted value of the column.
class Vector {
public:
    Vector(const index::VectorColumn& column, Datum value);

    size_t dimensions() const { return types::dimensions_of(column_.type, value_); }
    // The space of an index whose first vector this is.
    graph::SpaceShape space_for(const Meta& meta) const;
    // False if the vector has no distance to any other. Its dimensions must be the space's.
    bool place(const graph::Space& space, graph::Point& point) const;

private:
    const index::VectorColumn& column_;
    Datum value_;
};

// The header of a slot on layer 0.
inline Slot row_header(Role role, ItemPointerData tid, float squared_length = 0, uint8_t codec = 0) {
    return {tid, role, 0, kNoNode, squared_length, 0, codec, 0};
}

// The header of the slot that stands for the same point on a higher layer.
inline Slot upper_header(const Slot& row, NodeId below, int layer) {
    return {{}, Role::node, 0, below, row.squared_length, static_cast<uint8_t>(layer), row.codec, 0};
}

uint64_t point_hash(const Slot& header, std::span<const std::byte> code);

// Each layer has one in m of the points of the layer below.
int top_layer_for(uint64_t seed, size_t m);

}  // namespace braid::hnsw
