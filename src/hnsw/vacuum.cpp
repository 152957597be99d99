// VACUUM forgets dead rows, and then takes their slots out of the graph and frees them. Only the first step
// matters to results, and a later VACUUM finishes whatever a crash leaves of the others.
#include <unordered_map>

#include "core/base/sort.h"
#include "hnsw/linker.h"
#include "hnsw/options.h"
#include "hnsw/slots.h"
#include "hnsw/tune.h"
#include "hnsw/verbs.h"
#include "pg/test_point.h"

namespace braid::hnsw {
namespace {

class Removal {
public:
    explicit Removal(index::Vacuum& vacuum)
        : vacuum_(vacuum), graph_(vacuum.index), pages_(graph_.meta().page_count), doomed_(pages_) {}

    void run(index::TidTest is_dead) {
        for (BlockNumber block = 1; block < pages_; ++block)
            forget_dead_rows(block, is_dead);
        retire_codecs();
        // Chains and links may lead to pages and codecs that were added meanwhile.
        graph_.refresh();
        for (const NodeId head : heads_)
            shorten_chain(head);
        doom_upper_nodes();
        if (has_dying_nodes_) {
            repair_links();
            replace_entry();
        }
        pg::test_point("hnsw links repaired");
        free_slots();
        if (has_dying_nodes_)
            adopt_orphans(graph_, &index::Vacuum::pause);
    }

private:
    struct Upper {
        NodeId node;
        NodeId below;
        uint8_t layer;
    };

    void forget_dead_rows(BlockNumber block, index::TidTest is_dead) {
        index::Vacuum::pause();
        const std::optional<SlotPage> locked =
            graph_.lock_if_slots(block, pg::Lock::exclusive, vacuum_.strategy);
        if (!locked)
            return;
        graph_.change(*locked, [&](WriteSlots slots) {
            bool is_changed = false;
            for (size_t position = 0; position < slots.count(); ++position) {
                Slot& slot = slots[position];
                if (slot.has_row() && is_dead(slot.tid)) {
                    slot.tid = {};
                    ++vacuum_.rows_removed;
                    is_changed = true;
                }
                is_changed |= sort_slot(node_at(block, position), slot);
            }
            return is_changed;
        });
    }

    // Notes what the later steps have to do with the slot. True if it changed it.
    bool sort_slot(NodeId node, Slot& slot) {
        vacuum_.rows_left += slot.has_row() ? 1 : 0;
        is_used_[slot.codec % kMaxCodecs] |= slot.role == Role::node || slot.role == Role::twin;
        if (slot.role == Role::free)
            return false;
        if (slot.role == Role::node && slot.layer > 0)
            uppers_.push_back({node, slot.next, slot.layer});
        else if (slot.role == Role::node && slot.next != kNoNode)
            heads_.push_back(node);
        else if (!slot.has_row())
            return doom(node, slot);
        return false;
    }

    bool doom(NodeId node, Slot& slot) {
        doomed_.insert(node);
        has_dying_nodes_ |= slot.role == Role::node || slot.role == Role::dying;
        if (slot.role != Role::node)
            return false;
        slot.role = Role::dying;
        return true;
    }

    void retire_codecs() {
        const size_t known = graph_.meta().codec_count;
        graph_.change_meta([&](Meta& meta, pg::PageEdit&) {
            bool is_changed = false;
            for (size_t codec = 0; codec + 1 < known; ++codec)
                is_changed |=
                    std::exchange(meta.codecs[codec].is_retired, !is_used_[codec]) == is_used_[codec];
            return is_changed;
        });
    }

    // Inserts change only a chain's first link, and only VACUUM frees, so the rest stands still.
    void shorten_chain(NodeId head) {
        size_t steps = 0;
        const auto next_of = [&](NodeId node) {
            index::Vacuum::pause();
            if (++steps > 2 * size_t{graph_.meta().capacity} + 1000000)
                throw pg::corruption(graph_.index(), "A chain of equal vectors has no end.");
            return graph_.lock(node).slots[slot_of(node)].next;
        };
        for (NodeId previous = head, twin = next_of(head); twin != kNoNode; twin = next_of(previous)) {
            NodeId kept = twin;
            while (doomed_.contains(kept))
                kept = next_of(kept);
            if (kept == twin) {
                previous = twin;
                continue;
            }
            graph_.change(graph_.lock(previous, pg::Lock::exclusive), [&](WriteSlots slots) {
                NodeId& next = slots[slot_of(previous)].next;
                return std::exchange(next, kept) == twin;
            });
        }
        while (!vacate(head))
            check_interrupts();
    }

    // A node that has lost its row hands its place in the graph to its first twin, if it has one. False if an
    // insert changed the chain meanwhile.
    bool vacate(NodeId head) {
        const Slot seen = graph_.lock(head).slots[slot_of(head)];
        if (seen.has_row())
            return true;
        const NodeId heir = seen.next == kNoNode ? head : seen.next;
        const SlotPage low = graph_.lock(std::min(head, heir), pg::Lock::exclusive);
        std::optional<SlotPage> high;
        if (block_of(head) != block_of(heir))
            high = graph_.lock(std::max(head, heir), pg::Lock::exclusive);
        pg::PageEdit edit(graph_.index());
        const auto slots_of = [&](NodeId node) {
            return WriteSlots(edit.modify(block_of(node) == low.page.block() ? low.page : high->page).data(),
                              graph_.meta());
        };
        const WriteSlots old_slots = slots_of(head);
        const WriteSlots new_slots = slots_of(heir);
        if (old_slots[slot_of(head)].next != seen.next)
            return false;
        if (heir != head) {
            if (new_slots[slot_of(heir)].role != Role::twin || new_slots.is_bare())
                throw pg::corruption(graph_.index(),
                                     "A chain of equal vectors leads to another kind of slot.");
            new_slots[slot_of(heir)].role = Role::node;
            new_slots.set_links(slot_of(heir), old_slots.links(slot_of(head)));
            old_slots[slot_of(head)].next = kNoNode;
            // Until the links to it are mended, searches reach the heir through the old node.
            old_slots.set_links(slot_of(head), {&heir, 1});
            heirs_[head] = heir;
        }
        doom(head, old_slots[slot_of(head)]);
        edit.commit();
        return true;
    }

    NodeId heir_or_self(NodeId node) const {
        const auto found = doomed_.contains(node) ? heirs_.find(node) : heirs_.end();
        return found != heirs_.end() ? found->second : node;
    }

    void doom_upper_nodes() {
        std::ranges::sort(uppers_, {}, &Upper::layer);
        for (const Upper& upper : uppers_) {
            index::Vacuum::pause();
            const NodeId below = heir_or_self(upper.below);
            const bool has_way_down = graph_.lock(below).slots[slot_of(below)].is_node_of(upper.layer - 1);
            if (has_way_down && below == upper.below)
                continue;
            graph_.change(graph_.lock(upper.node, pg::Lock::exclusive), [&](WriteSlots slots) {
                slots[slot_of(upper.node)].next = below;
                return has_way_down || doom(upper.node, slots[slot_of(upper.node)]);
            });
        }
    }

    void repair_links() {
        Linker linker(graph_);
        std::vector<std::pair<NodeId, int>> damaged;
        for (BlockNumber block = 1; block < graph_.meta().page_count; ++block) {
            damaged.clear();
            if (const std::optional<SlotPage> locked = graph_.lock_if_slots(block)) {
                const ReadSlots& slots = locked->slots;
                for (size_t slot = 0; slot < slots.count() && !slots.is_bare(); ++slot) {
                    if (slots[slot].role != Role::node)
                        continue;
                    if (slots[slot].layer >= highest_.second)
                        highest_ = {node_at(block, slot), slots[slot].layer};
                    if (std::ranges::any_of(slots.links(slot),
                                            [&](NodeId link) { return doomed_.contains(link); }))
                        damaged.emplace_back(node_at(block, slot), slots[slot].layer);
                }
            }
            for (const auto& [node, layer] : damaged)
                while (!repair(linker, node, layer))
                    check_interrupts();
            index::Vacuum::pause();
        }
    }

    // The links that stay are kept, and the lost ones' own links compete for their places. False if an
    // insert changed the list meanwhile.
    bool repair(Linker& linker, NodeId node, int layer) {
        const std::vector<NodeId> old = linker.links_of(node, layer);
        met_.reset(graph_.meta().page_count);
        met_.insert(node);
        std::vector<NodeId> candidates;
        const auto add = [&](std::span<const NodeId> links) {
            for (const NodeId stored : links)
                if (const NodeId link = heir_or_self(stored);
                    !doomed_.contains(link) &&
                    (met_.insert(link) ||
                     (!met_.contains(link) && std::ranges::count(candidates, link) == 0)))
                    candidates.push_back(link);
        };
        add(old);
        const size_t kept = candidates.size();
        for (const NodeId link : old)
            if (doomed_.contains(heir_or_self(link)))
                add(linker.links_of(link, layer));

        const size_t m = graph_.meta().m;
        const std::span<const NodeId> links = linker.choose_for(node, layer, candidates,
                                                                {.most = old.size(),
                                                                 .least = linker.first_rule().least,
                                                                 .kept = kept,
                                                                 .considered = m + 2 * (old.size() - kept)});
        if (!linker.replace_links(node, layer, old, links))
            return false;
        // Too few are left nearby to trust them.
        if (candidates.size() < old.size() || links.empty())
            linker.relink(node, layer, Options::of(graph_.index()).ef_construction);
        return true;
    }

    void replace_entry() {
        graph_.change_meta([&](Meta& meta, pg::PageEdit&) {
            if (!doomed_.contains(meta.entry))
                return false;
            meta.entry = highest_.first;
            meta.top_layer = static_cast<uint8_t>(highest_.second);
            return true;
        });
    }

    void free_slots() {
        std::vector<NodeId> nodes(doomed_.members().begin(), doomed_.members().end());
        sort_cancellably(nodes);
        for (auto first = nodes.begin(); first != nodes.end();) {
            index::Vacuum::pause();
            const BlockNumber block = block_of(*first);
            const auto last =
                std::find_if(first, nodes.end(), [&](NodeId node) { return block_of(node) != block; });
            graph_.change(graph_.lock(*first, pg::Lock::exclusive), [&](WriteSlots slots) {
                for (const NodeId node : std::span(first, last))
                    slots[slot_of(node)] = {};
                return true;
            });
            reopen_page(graph_, block);
            first = last;
        }
        if (!nodes.empty())
            graph_.change_meta([&](Meta& meta, pg::PageEdit&) {
                meta.count_changes(nodes.size());
                return true;
            });
    }

    index::Vacuum& vacuum_;
    Graph graph_;
    // Later pages hold no row that was dead when VACUUM scanned the table.
    BlockNumber pages_;
    NodeSet doomed_;
    bool has_dying_nodes_ = false;
    std::array<bool, kMaxCodecs> is_used_{};
    std::vector<NodeId> heads_;
    std::unordered_map<NodeId, NodeId> heirs_;
    std::vector<Upper> uppers_;
    std::pair<NodeId, int> highest_{kNoNode, 0};
    NodeSet met_;
};

}  // namespace

void remove_dead(index::Vacuum& vacuum, index::TidTest is_dead) {
    Removal(vacuum).run(is_dead);
}

void clean_up(index::Vacuum& vacuum) {
    Graph graph(vacuum.index);
    tune_if_due(graph, vacuum.heap, Haste::none);
}

}  // namespace braid::hnsw
