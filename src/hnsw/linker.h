// Making and mending links, for builds, inserts and VACUUM alike.
#pragma once

#include "core/graph/prune.h"
#include "hnsw/searcher.h"

namespace braid::hnsw {

// It measures with the codec that was newest when it was made, and locks one page at a time.
class Linker {
public:
    explicit Linker(Graph& graph);

    const graph::Codec& codec() const { return codec_; }
    // For a node's own choice of links, and for a list that has overflowed.
    graph::PruneRule first_rule() const;
    graph::PruneRule overflow_rule() const;

    // The candidates to link to, of those that are nodes of the layer. They must be distinct. The result is
    // valid until the next call.
    std::span<const NodeId> choose(const std::byte* code, int layer, std::span<const NodeId> candidates,
                                   graph::PruneRule rule);
    // The same, for a stored node, which may be among the candidates.
    std::span<const NodeId> choose_for(NodeId node, int layer, std::span<const NodeId> candidates,
                                       const graph::PruneRule& rule);
    // The same, among the nearest `width` nodes that the search finds on its layer, other than `self`.
    std::vector<NodeId> choose_by_search(const std::byte* code, Searcher& searcher, size_t width,
                                         NodeId self);

    // Empty unless the slot is a node of the layer, or a dying one.
    std::vector<NodeId> links_of(NodeId node, int layer) const;
    // False if the node's links are no longer `expected`.
    bool replace_links(NodeId node, int layer, std::span<const NodeId> expected,
                       std::span<const NodeId> links) const;
    // Offers `node` more links. Returns whether it took the first.
    bool offer_links(NodeId node, int layer, std::span<const NodeId> offered);
    // Offers the node to each of its links, and sees that something leads to it.
    void link_back(NodeId node, int layer, std::span<const NodeId> links);
    // Links a stored node afresh, as an insert would.
    void relink(NodeId node, int layer, size_t width);
    // Links to the node from a near one that has room, if there is any.
    void adopt(NodeId node, int layer);

    // The point that a slot's code stands for. False if the slot has none.
    bool read_point(NodeId node, graph::Point& point) const;

private:
    // Copies the slot's code as this linker's codec would have it.
    void copy_code(const Slot& slot, size_t codec, std::byte* out);

    Graph& graph_;
    size_t codec_number_;
    const graph::Codec& codec_;
    graph::Pruner pruner_;
    std::vector<std::byte> own_code_;
    std::vector<std::byte> codes_;
    std::vector<NodeId> usable_;
    std::vector<NodeId> others_;
    std::vector<NodeId> chosen_;
    std::vector<float> point_;
};

// Gives a way in to each node that no link leads to.
void adopt_orphans(Graph& graph, FunctionRef<void()> between_pages);

}  // namespace braid::hnsw
