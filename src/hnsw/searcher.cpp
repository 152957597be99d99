#include "hnsw/searcher.h"

namespace braid::hnsw {

std::vector<graph::Query> queries_for(const Graph& graph, const graph::Point& point,
                                      graph::Query::Purpose purpose) {
    std::vector<graph::Query> queries;
    queries.reserve(graph.meta().codec_count);
    for (size_t codec = 0; codec < graph.meta().codec_count; ++codec)
        queries.emplace_back(graph.meta().space, graph.codec(codec), point, purpose);
    return queries;
}

Searcher::Searcher(const Graph& graph, const graph::Point& point, graph::Query::Purpose purpose)
    : graph_(graph),
      queries_(queries_for(graph, point, purpose)),
      layer_(graph.meta().top_layer),
      visited_(graph.take_node_set()) {
    for (const Neighbour entry : measure({&graph.meta().entry, 1}))
        walk_.add(entry);
}

// Leaves out the nodes that were met before, and those that have been freed.
std::span<const Neighbour> Searcher::measure(std::span<const NodeId> nodes) {
    const std::span<const NodeId> fresh = visited_.insert(nodes);
    measured_.resize(fresh.size());
    bool has_freed = false;
    graph_.peek(fresh, [&](size_t position, const Slot* slot, size_t codec) {
        const bool is_known = slot != nullptr && codec < queries_.size();
        measured_[position] = {fresh[position], is_known
                                                    ? queries_[codec].rank(slot->code(), slot->squared_length)
                                                    : graph::kUnreachable};
        has_freed |= !is_known;
    });
    if (has_freed)
        std::erase_if(measured_, [](Neighbour node) { return node.rank == graph::kUnreachable; });
    return measured_;
}

void Searcher::run(size_t width, Visitor visit) {
    walk_.run(width, [&](Neighbour node, NodeId next) -> std::span<const Neighbour> {
        if (next != kNoNode)
            graph_.prefetch_links(next);
        std::array<NodeId, 256> links;
        size_t count = 0;
        {
            const SlotPage locked = graph_.lock(node.node);
            const Slot& slot = locked.slots[slot_of(node.node)];
            // The link may be older than the slot's present use.
            if (!slot.is_passable_on(layer_) || locked.slots.is_bare())
                return {};
            count =
                std::ranges::copy(locked.slots.links(slot_of(node.node)), links.begin()).out - links.begin();
            visit(node, locked.slots);
        }
        return measure({links.data(), count});
    });
}

void Searcher::run(size_t width) {
    run(width, [](Neighbour, const ReadSlots&) {});
}

void Searcher::descend(int layer, size_t width) {
    std::vector<NodeId> below;
    for (; layer_ > layer; --layer_) {
        run(width);
        below.clear();
        for (size_t position = 0; position < walk_.size(); ++position) {
            const NodeId node = walk_[position].node;
            const SlotPage locked = graph_.lock(node);
            if (const Slot& slot = locked.slots[slot_of(node)]; slot.layer == layer_)
                below.push_back(slot.next);
        }
        walk_.clear();
        for (const Neighbour seed : measure(below))
            walk_.add(seed);
    }
}

}  // namespace braid::hnsw
