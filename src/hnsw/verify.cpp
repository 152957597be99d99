// Links to freed slots, and nodes that no link leads to, are not damage: races and crashes leave a few, and
// they cost only recall.

#include "hnsw/graph.h"
#include "hnsw/verbs.h"
#include "pg/blob.h"

namespace braid::hnsw {
namespace {

class Verifier {
public:
    explicit Verifier(Relation index) : graph_(index), pages_(graph_.meta().page_count) {}

    void run(index::EntryVisitor visit) {
        size_t capacity = 0;
        graph_.visit_slot_pages([&](BlockNumber block, const ReadSlots& slots) {
            pages_[block] = {static_cast<uint8_t>(slots.count()), slots.is_bare(), slots.head().is_open};
            capacity += slots.is_bare() ? 0 : slots.count();
        });
        if (capacity != graph_.meta().capacity)
            fail(pg::kMetaBlock, "has a wrong count of slots");
        graph_.visit_slot_pages([&](BlockNumber block, const ReadSlots& slots) {
            for (size_t slot = 0; slot < slots.count(); ++slot) {
                check_slot(block, slots, slot);
                if (slots[slot].has_row())
                    visit(slots[slot].tid, slots.filter_bytes(slot));
            }
        });
        for (BlockNumber block = 1; block < pages_.size(); ++block) {
            check_interrupts();
            if (pages_[block].slots > 0)
                check_in_use(block);
        }
        check_entry();
        check_chains();
        check_twins();
        check_codecs();
    }

private:
    struct Page {
        uint8_t slots = 0;
        bool is_bare = false;
        bool is_open = false;
    };

    [[noreturn]] void fail(BlockNumber block, const char* problem) const {
        throw pg::corruption(graph_.index(), strformat("Block %u %s.", block, problem));
    }

    bool is_slot(NodeId node) const {
        return block_of(node) < pages_.size() && !pages_[block_of(node)].is_bare &&
               pages_[block_of(node)].slots > 0;
    }

    void check_slot(BlockNumber block, const ReadSlots& slots, size_t position) {
        const Slot& slot = slots[position];
        const bool may_have_row = slot.role != Role::free && slot.role != Role::dying && slot.layer == 0;
        if (slot.role > Role::bare || (slot.has_row() && !may_have_row) ||
            (slot.role != Role::free && (slot.role == Role::bare) != slots.is_bare()))
            fail(block, "has a slot of no valid kind");
        if (slot.role == Role::free || slot.role == Role::bare)
            return;
        if (!graph_.has_code(slot, slots.head().slot_size))
            fail(block, "has a code of no known quantizer");
        if (slot.link_count > graph_.meta().link_capacity() || slot.layer > kMaxLayer)
            fail(block, "has a node with too many links or layers");
        if ((slot.next != kNoNode || slot.layer > 0) && !is_slot(slot.next))
            fail(block, "has a link that leads to no slot");
        std::vector<NodeId> links(slots.links(position).begin(), slots.links(position).end());
        std::ranges::sort(links);
        if (!std::ranges::all_of(links, [&](NodeId link) { return is_slot(link); }))
            fail(block, "has a link that leads to no slot");
        if (std::ranges::adjacent_find(links) != links.end())
            fail(block, "has a node with the same link twice");
        if (slot.is_node_of(0) && slot.next != kNoNode)
            first_twins_.push_back(slot.next);
    }

    void check_in_use(BlockNumber block) const {
        if (pg::lock_any_page(graph_.index(), block, pg::Lock::share).tag().retired_at != 0)
            fail(block, "is both in use and free");
    }

    void check_codecs() const {
        std::vector<BlockNumber> blocks;
        for (uint32_t number = 0; number < graph_.meta().codec_count; ++number)
            graph::CodecModel::from_bytes(
                pg::read_blob(graph_.index(), graph_.meta().codecs[number].first_page, kCodecPage, number,
                              &blocks),
                graph_.meta().space);
        for (const BlockNumber block : blocks)
            check_in_use(block);
    }

    void check_entry() const {
        const NodeId entry = graph_.meta().entry;
        if (entry == kNoNode)
            return;
        const Slot slot = is_slot(entry) ? graph_.lock(entry).slots[slot_of(entry)] : Slot{};
        if (!slot.is_passable_on(graph_.meta().top_layer))
            fail(pg::kMetaBlock, "names an entry that is no node of the top layer");
    }

    // Each chain must have just the pages that are marked as being in it.
    void check_chains() {
        const auto lock = [&](BlockNumber block) {
            check_interrupts();
            return graph_.lock(node_at(block, 0));
        };
        for (BlockNumber block : {graph_.meta().open_pages, graph_.meta().open_bare_pages}) {
            for (; block != InvalidBlockNumber; block = lock(block).page.tag().next)
                if (block >= pages_.size() || !std::exchange(pages_[block].is_open, false))
                    fail(block, "does not belong in the chain of open pages");
        }
        std::vector<Page> pages = pages_;
        for (BlockNumber block = graph_.meta().bare_pages; block != InvalidBlockNumber;
             block = lock(block).slots.head().next_bare)
            if (block >= pages.size() || !std::exchange(pages[block].is_bare, false))
                fail(block, "does not belong in the chain of rows with no vector");
        for (BlockNumber block = 0; block < pages.size(); ++block)
            if (pages[block].is_open || pages[block].is_bare)
                fail(block, "is missing from its chain");
    }

    void check_twins() const {
        NodeSet seen(graph_.meta().page_count);
        for (NodeId twin : first_twins_) {
            while (twin != kNoNode) {
                check_interrupts();
                const Slot slot = graph_.lock(twin).slots[slot_of(twin)];
                if (slot.role != Role::twin || !seen.insert(twin))
                    fail(block_of(twin), "has a slot that does not belong in its chain of equal vectors");
                twin = slot.next;
            }
        }
    }

    Graph graph_;
    std::vector<Page> pages_;
    std::vector<NodeId> first_twins_;
};

}  // namespace

void verify(Relation index, index::EntryVisitor visit) {
    Verifier(index).run(visit);
}

}  // namespace braid::hnsw
