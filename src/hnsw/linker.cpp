#include "hnsw/linker.h"

namespace braid::hnsw {
namespace {

// A link that loses this many races with other writers is given up. The graph does without it.
constexpr int kAttempts = 4;

bool contains(std::span<const NodeId> nodes, NodeId node) {
    return std::ranges::find(nodes, node) != nodes.end();
}

}  // namespace

Linker::Linker(Graph& graph)
    : graph_(graph),
      codec_number_(graph.newest_codec()),
      codec_(graph.codec(codec_number_)),
      pruner_(codec_),
      own_code_(codec_.code_size()),
      point_(codec_.dimensions()) {}

graph::PruneRule Linker::first_rule() const {
    const size_t m = graph_.meta().m;
    return {.most = m + m / 8, .least = m - m / 4};
}

// It leaves a little room, so that the next offers need no pruning.
graph::PruneRule Linker::overflow_rule() const {
    const size_t m = graph_.meta().m;
    return {.most = 2 * m - m / 8, .least = 2 * m - m / 4, .considered = 8 * m};
}

void Linker::copy_code(const Slot& slot, size_t codec, std::byte* out) {
    if (codec == codec_number_) {
        std::memcpy(out, slot.code(), codec_.code_size());
        return;
    }
    graph_.codec(codec).unpack(slot.code(), point_);
    codec_.pack(point_, out);
}

std::span<const NodeId> Linker::choose(const std::byte* code, int layer, std::span<const NodeId> candidates,
                                       graph::PruneRule rule) {
    const size_t size = codec_.code_size();
    codes_.resize(std::max(codes_.size(), candidates.size() * size));
    usable_.resize(candidates.size());
    graph_.peek(candidates, [&](size_t position, const Slot* slot, size_t codec) {
        usable_[position] = slot != nullptr && slot->is_node_of(layer) ? candidates[position] : kNoNode;
        if (slot != nullptr)
            copy_code(*slot, codec, &codes_[position * size]);
    });
    rule.kept -= std::count(usable_.begin(), usable_.begin() + static_cast<ptrdiff_t>(rule.kept), kNoNode);
    size_t count = 0;
    for (size_t position = 0; position < usable_.size(); ++position) {
        if (usable_[position] == kNoNode)
            continue;
        if (count != position)
            std::memcpy(&codes_[count * size], &codes_[position * size], size);
        usable_[count++] = usable_[position];
    }

    chosen_.clear();
    for (const uint32_t position : pruner_.select(code, std::span(codes_).first(count * size), rule))
        chosen_.push_back(usable_[position]);
    return chosen_;
}

std::span<const NodeId> Linker::choose_for(NodeId node, int layer, std::span<const NodeId> candidates,
                                           const graph::PruneRule& rule) {
    graph_.peek({&node, 1}, [&](size_t, const Slot* slot, size_t codec) {
        if (slot != nullptr)
            copy_code(*slot, codec, own_code_.data());
    });
    others_.assign(candidates.begin(), candidates.end());
    std::erase(others_, node);
    return choose(own_code_.data(), layer, others_, rule);
}

std::vector<NodeId> Linker::choose_by_search(const std::byte* code, Searcher& searcher, size_t width,
                                             NodeId self) {
    // Where VACUUM is removing most nodes, the beam may hold none that will stay.
    for (;; width *= 4) {
        searcher.run(width);
        others_.clear();
        for (size_t position = 0; position < searcher.beam().size(); ++position)
            if (searcher.beam()[position].node != self)
                others_.push_back(searcher.beam()[position].node);
        choose(code, searcher.layer(), others_, first_rule());
        if (chosen_.size() >= first_rule().least || searcher.beam().size() < width)
            return chosen_;
    }
}

std::vector<NodeId> Linker::links_of(NodeId node, int layer) const {
    const SlotPage locked = graph_.lock(node);
    const Slot& slot = locked.slots[slot_of(node)];
    if (!slot.is_passable_on(layer) || locked.slots.is_bare())
        return {};
    const std::span<const NodeId> links = locked.slots.links(slot_of(node));
    return {links.begin(), links.end()};
}

bool Linker::replace_links(NodeId node, int layer, std::span<const NodeId> expected,
                           std::span<const NodeId> links) const {
    const SlotPage locked = graph_.lock(node, pg::Lock::exclusive);
    const size_t slot = slot_of(node);
    if (locked.slots.is_bare() || !locked.slots[slot].is_node_of(layer) ||
        !std::ranges::equal(locked.slots.links(slot), expected))
        return false;
    return graph_.change(locked, [&](WriteSlots slots) {
        slots.set_links(slot, links);
        return true;
    });
}

bool Linker::offer_links(NodeId node, int layer, std::span<const NodeId> offered) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
        const std::vector<NodeId> old = links_of(node, layer);
        std::vector<NodeId> all = old;
        for (const NodeId link : offered)
            if (link != node && !contains(old, link))
                all.push_back(link);
        std::span<const NodeId> links = all;
        if (all.size() > graph_.meta().link_capacity())
            links = choose_for(node, layer, all, overflow_rule());
        if (all.size() == old.size() || replace_links(node, layer, old, links))
            return contains(links, offered.front());
    }
    return false;
}

void Linker::link_back(NodeId node, int layer, std::span<const NodeId> links) {
    bool is_reachable = false;
    for (const NodeId link : std::vector(links.begin(), links.end()))
        is_reachable |= offer_links(link, layer, {&node, 1});
    if (!is_reachable)
        adopt(node, layer);
}

void Linker::relink(NodeId node, int layer, size_t width) {
    graph::Point point;
    if (layer > graph_.meta().top_layer || !read_point(node, point))
        return;
    std::vector<std::byte> code(codec_.code_size());
    codec_.pack(point.values, code.data());
    Searcher searcher(graph_, point, graph::Query::Purpose::link);
    searcher.descend(layer, 4);
    const std::vector<NodeId> links = choose_by_search(code.data(), searcher, width, node);
    if (links.empty())
        return;
    offer_links(node, layer, links);
    link_back(node, layer, links);
}

void Linker::adopt(NodeId node, int layer) {
    std::vector<NodeId> near = links_of(node, layer);
    const size_t direct = near.size();
    for (size_t position = 0; position < near.size(); ++position) {
        const NodeId host = near[position];
        const std::vector<NodeId> old = links_of(host, layer);
        if (contains(old, node))
            return;
        std::vector<NodeId> links = old;
        links.push_back(node);
        if (host != node && links.size() <= graph_.meta().link_capacity() &&
            replace_links(host, layer, old, links))
            return;
        if (position < std::min<size_t>(direct, 2))
            near.insert(near.end(), old.begin(), old.end());
    }
}

bool Linker::read_point(NodeId node, graph::Point& point) const {
    bool has_code = false;
    point.values.resize(codec_.dimensions());
    graph_.peek({&node, 1}, [&](size_t, const Slot* slot, size_t codec) {
        has_code = slot != nullptr;
        if (!has_code)
            return;
        graph_.codec(codec).unpack(slot->code(), point.values);
        point.squared_length = slot->squared_length;
    });
    point.vector_length = 1;
    return has_code;
}

void adopt_orphans(Graph& graph, FunctionRef<void()> between_pages) {
    const BlockNumber pages = graph.meta().page_count;
    std::vector<uint64_t> is_linked(pages);
    std::vector<uint64_t> is_node(pages);
    for (BlockNumber block = 1; block < pages; ++block) {
        between_pages();
        const std::optional<SlotPage> locked = graph.lock_if_slots(block);
        for (size_t slot = 0; locked && !locked->slots.is_bare() && slot < locked->slots.count(); ++slot) {
            if (locked->slots[slot].role != Role::node)
                continue;
            is_node[block] |= uint64_t{1} << slot;
            for (const NodeId link : locked->slots.links(slot))
                if (block_of(link) < pages)
                    is_linked[block_of(link)] |= uint64_t{1} << slot_of(link);
        }
    }
    Linker linker(graph);
    for (BlockNumber block = 1; block < pages; ++block) {
        for (uint64_t orphans = is_node[block] & ~is_linked[block]; orphans != 0; orphans &= orphans - 1) {
            between_pages();
            const NodeId node = node_at(block, std::countr_zero(orphans));
            const int layer = graph.lock(node).slots[slot_of(node)].layer;
            if (linker.links_of(node, layer).empty())
                linker.relink(node, layer, graph.meta().link_capacity());
            else
                linker.adopt(node, layer);
        }
    }
}

}  // namespace braid::hnsw
