// One search of the graph: down through the layers, then as wide as it is asked to go.
#pragma once

#include "core/graph/query.h"
#include "hnsw/graph.h"

namespace braid::hnsw {

// The beam on the layers above the rows.
inline size_t descent_width(size_t width) {
    return std::clamp<size_t>(width / 16, 2, 16);
}

// One for each codec.
std::vector<graph::Query> queries_for(const Graph& graph, const graph::Point& point,
                                      graph::Query::Purpose purpose);

class Searcher {
public:
    // Called for each node as it is expanded, with its page locked.
    using Visitor = FunctionRef<void(Neighbour node, const ReadSlots& slots)>;

    // The graph must have a codec. The search starts on the top layer.
    Searcher(const Graph& graph, const graph::Point& point, graph::Query::Purpose purpose);
    Searcher(const Searcher&) = delete;
    Searcher& operator=(const Searcher&) = delete;
    ~Searcher() { graph_.give_back(std::move(visited_)); }

    int layer() const { return layer_; }
    const graph::Walk& beam() const { return walk_; }
    size_t visited_count() const { return visited_.members().size(); }
    // True if the node had not been met, and now never will be.
    bool skip(NodeId node) { return visited_.insert(node); }

    // Searches the current layer, going on from where the last call stopped.
    void run(size_t width, Visitor visit);
    void run(size_t width);
    // Moves to `layer`, through the nearest `width` nodes of each layer on the way.
    void descend(int layer, size_t width);

    // The query for the slot's codec; null if the slot is free, or newer than this search.
    const graph::Query* query_for(const Slot& slot, const ReadSlots& slots) const {
        return slot.codec < queries_.size() && graph_.has_code(slot, slots.head().slot_size)
                   ? &queries_[slot.codec]
                   : nullptr;
    }

    const graph::Query& query(size_t codec) const { return queries_[codec]; }

private:
    std::span<const Neighbour> measure(std::span<const NodeId> nodes);

    const Graph& graph_;
    std::vector<graph::Query> queries_;
    int layer_;
    NodeSet visited_;
    graph::Walk walk_;
    std::vector<Neighbour> measured_;
};

}  // namespace braid::hnsw
