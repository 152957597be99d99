// Best-first search of a graph, which can be resumed with a wider beam.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/function_ref.h"

namespace braid::graph {

using NodeId = uint32_t;
inline constexpr NodeId kNoNode = ~NodeId{0};

struct Neighbour {
    NodeId node;
    float rank;
};

class Walk {
public:
    // Gives the node's neighbours that the walk has not been given before. `next` is the node that will
    // probably be expanded after it, or kNoNode.
    using Expand = FunctionRef<std::span<const Neighbour>(Neighbour node, NodeId next)>;

    void clear();
    void add(Neighbour seed);
    // Runs until each of the nearest `width` nodes that it has met is expanded.
    void run(size_t width, Expand expand);

    // The beam, nearest first. It is narrower than the width only if no other node can be reached.
    size_t size() const { return beam_.size(); }
    Neighbour operator[](size_t position) const;
    size_t count_nearer(float rank) const;

private:
    // Sorts as the rank does. The rank's last bit gives way to a mark for an expanded node.
    using Key = uint64_t;

    void widen(size_t width);
    size_t place_of(Key key) const;

    std::vector<Key> beam_;
    std::vector<Key> outside_;  // met, and no nearer than anything in the beam
};

}  // namespace braid::graph
