// An open index: its metapage as last read, its codecs, and reads of its slots.
#pragma once

#include <optional>

#include "hnsw/node_set.h"
#include "pg/peek.h"
#include "pg/wal.h"

namespace braid::hnsw {

// A locked page of slots.
struct SlotPage {
    pg::LockedPage page;
    ReadSlots slots;
};

// A slot's header and code, copied out of its page.
class SlotCopy {
public:
    void assign(const Slot& slot, size_t code_size) {
        words_.resize((sizeof(Slot) + code_size) / 4);
        std::memcpy(words_.data(), &slot, sizeof(Slot) + code_size);
    }
    const Slot& operator*() const { return *reinterpret_cast<const Slot*>(words_.data()); }
    const Slot* operator->() const { return &**this; }

private:
    std::vector<uint32_t> words_;
};

// A meta that is out of date hides only nodes that were added since, whose rows no older snapshot sees.
class Graph {
public:
    explicit Graph(Relation index, pg::Logging logging = pg::Logging::immediate);

    Relation index() const { return index_; }
    pg::Logging logging() const { return logging_; }
    const Meta& meta() const { return meta_; }
    void refresh();
    // `change` gets the metapage as it is now, and may add pages to the edit. False drops the edit.
    // Pages that it adds must stay locked until change_meta returns.
    bool change_meta(FunctionRef<bool(Meta&, pg::PageEdit&)> change);

    // These need codec_count > 0.
    const graph::Space& space() const { return *cache_->space; }
    const graph::Codec& codec(size_t number) const { return *cache_->codecs[number]; }
    uint8_t newest_codec() const { return meta_.codec_count - 1; }
    size_t slot_size(size_t codec) const { return slot_sizes_[codec]; }

    // Raises an error unless the block holds slots.
    SlotPage lock(NodeId node, pg::Lock lock = pg::Lock::share) const;
    // Nothing if the block holds something else.
    std::optional<SlotPage> lock_if_slots(BlockNumber block, pg::Lock lock = pg::Lock::share,
                                          BufferAccessStrategy strategy = nullptr) const;
    // Each under a share lock. Cancellable.
    void visit_slot_pages(FunctionRef<void(BlockNumber, const ReadSlots&)> visit) const;
    // Changes one page in one WAL record. `change` returns false to change nothing.
    bool change(const SlotPage& locked, FunctionRef<bool(WriteSlots)> change) const;

    // Whether the slot's code can be read with the codecs that this Graph knows.
    bool has_code(const Slot& slot, size_t slot_size) const {
        return slot.role != Role::free && slot.codec < kMaxCodecs && slot_sizes_[slot.codec] == slot_size;
    }

    // Starts to load what lock() and the node's links will need.
    void prefetch_links(NodeId node) const;
    void prefetch_filter_bytes(BlockNumber block) const;

    // Calls `read(position, slot, codec)` for each node, with a null slot if it has no code. Where it can, it
    // reads the shared buffer with neither pin nor lock, so `read` may see any bytes; it is then called again
    // for that position. A slot that is being written may stay torn, which can only mislead a search.
    template <class Read>
    void peek(std::span<const NodeId> nodes, Read read) const {
        for (const NodeId node : nodes)
            prefetch_code(node);
        bool may_read_ahead = true;
        for (size_t position = 0; position < nodes.size(); ++position) {
            const NodeId node = nodes[position];
            const Hint hint = hint_for(block_of(node));
            if (slot_of(node) < hint.slot_count) [[likely]] {
                const Slot* slot = slot_in(hint, node);
                const size_t codec = __atomic_load_n(&slot->codec, __ATOMIC_RELAXED) % kMaxCodecs;
                if (slot->role != Role::free && slot_sizes_[codec] == hint.slot_size) {
                    read(position, slot, codec);
                    if (peek_.holds(hint.buffer, block_of(node)))
                        continue;
                }
            }
            const Slot* copy =
                copy_slot(node, std::exchange(may_read_ahead, false) ? nodes.subspan(position + 1)
                                                                     : std::span<const NodeId>());
            read(position, copy, copy != nullptr ? copy->codec : 0);
        }
    }

    // An empty set. Giving it back saves the next search from making one.
    NodeSet take_node_set() const;
    void give_back(NodeSet set) const noexcept { cache_->spare_set = std::move(set); }

private:
    // Where a block was last seen.
    struct Hint {
        Buffer buffer;
        uint16_t slot_size;
        uint16_t slot_count;  // 0 if there is no hint
    };

    struct Cache {
        uint64_t build_id = 0;
        Buffer meta_buffer = InvalidBuffer;
        std::optional<graph::Space> space;
        std::vector<std::unique_ptr<graph::Codec>> codecs;
        PageArray<Hint> hints;
        std::optional<NodeSet> spare_set;
    };

    Hint hint_for(BlockNumber block) const {
        return block < cache_->hints.size() ? cache_->hints[block] : Hint{};
    }
    static const Slot* slot_in(Hint hint, NodeId node) {
        return reinterpret_cast<const Slot*>(pg::BufferPeek::page(hint.buffer) + kSlotsOffset +
                                             slot_of(node) * hint.slot_size);
    }
    void prefetch_code(NodeId node) const {
        const Hint hint = hint_for(block_of(node));
        if (hint.slot_count == 0)
            return;
        // Past this, the processor's own prefetcher follows the read.
        constexpr size_t kMostBytes = 1024;
        pg::BufferPeek::prefetch_header(hint.buffer);
        prefetch(slot_in(hint, node), std::min(kMostBytes, hint.slot_size - meta_.links_size()));
    }
    void adopt(const Meta& meta);
    const Slot* copy_slot(NodeId node, std::span<const NodeId> coming) const;
    SlotPage checked(pg::LockedPage page) const;

    Relation index_;
    pg::Logging logging_;
    pg::BufferPeek peek_;
    std::shared_ptr<Cache> cache_;
    Meta meta_{};
    std::array<uint16_t, kMaxCodecs> slot_sizes_{};  // 0 past the last codec
    mutable SlotCopy copy_;
};

void init_metapage(Relation index, pg::MutablePage page);

}  // namespace braid::hnsw
