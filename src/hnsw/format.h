// The pages of an hnsw index. README.md says how they are used.
#pragma once

#include <algorithm>
#include <array>

#include "core/graph/codec.h"
#include "core/graph/walk.h"
#include "pg/page.h"

namespace braid::hnsw {

using graph::kNoNode;
using graph::Neighbour;
using graph::NodeId;

inline constexpr uint8_t kFormatVersion = 1;
inline constexpr pg::PageType kMetaPage{0x10, kFormatVersion};
inline constexpr pg::PageType kSlotPage{0x11, kFormatVersion};
inline constexpr pg::PageType kCodecPage{0x12, kFormatVersion};

// A node's id is its slot's address, which limits an index to 512 GB.
inline constexpr int kSlotBits = 6;
inline constexpr size_t kMaxSlots = size_t{1} << kSlotBits;
inline constexpr BlockNumber kMaxPages = kNoNode >> kSlotBits;

constexpr NodeId node_at(BlockNumber block, size_t slot) {
    return static_cast<NodeId>(block << kSlotBits | slot);
}
constexpr BlockNumber block_of(NodeId node) {
    return node >> kSlotBits;
}
constexpr size_t slot_of(NodeId node) {
    return node & (kMaxSlots - 1);
}

enum class Role : uint8_t {
    free,
    node,   // in the graph; on layer 0 it holds a row
    twin,   // a row whose code equals that of a node, and hangs from it
    dying,  // a node that VACUUM is unlinking; searches may pass through it
    bare,   // a row whose vector has no distance
};

// A slot is this header, a code, and room for 2m links. A bare slot is the header alone.
struct Slot {
    ItemPointerData tid;  // invalid if there is no row
    Role role;
    uint8_t link_count;
    NodeId next;  // on layer 0, the next twin; above it, the same point one layer down
    float squared_length;
    uint8_t layer;
    uint8_t codec;
    uint16_t unused;

    bool has_row() const { return tid.ip_posid != InvalidOffsetNumber; }
    bool is_node_of(int wanted_layer) const { return role == Role::node && layer == wanted_layer; }
    bool is_passable_on(int wanted_layer) const {
        return (role == Role::node || role == Role::dying) && layer == wanted_layer;
    }
    const std::byte* code() const { return reinterpret_cast<const std::byte*>(this + 1); }
};
static_assert(sizeof(Slot) == 20);

// A slot page's body is this, the slots, and then each slot's filter bytes. Its slot size changes only while
// it is empty. The tag's `next` links the pages that have a free slot.
struct SlotPageHead {
    uint16_t slot_size;
    bool is_open;  // in that chain
    uint8_t unused;
    BlockNumber next_bare;  // links every page of bare slots
};

inline constexpr size_t kSlotsOffset = pg::kBodyOffset + sizeof(SlotPageHead);
inline constexpr size_t kSlotSpace = BLCKSZ - kSlotsOffset;

// The share of the ten nearest rows that a search missed, at beam widths that grow by a factor of root 2.
inline constexpr size_t kCurvePoints = 17;
using MissCurve = std::array<float, kCurvePoints>;

struct StoredCodec {
    BlockNumber first_page;
    graph::Quantizer quantizer;
    bool is_retired;  // VACUUM found no slot that uses it
    uint8_t unused[2];
};

inline constexpr size_t kMaxCodecs = 16;
inline constexpr int kMaxLayer = 24;

struct Meta {
    uint64_t build_id;  // random, so that a backend knows its cache from one of an earlier build
    uint16_t m;
    uint16_t filter_width;
    graph::Quantizer wanted_quantizer;
    uint8_t top_layer;
    // 0 until the first vector fixes the space. New rows take the last codec; stored ones keep theirs.
    uint8_t codec_count;
    bool is_measured;
    graph::SpaceShape space;
    NodeId entry;

    BlockNumber page_count;  // every slot page is below this
    BlockNumber open_pages;
    BlockNumber open_bare_pages;
    BlockNumber bare_pages;
    uint32_t capacity;  // the slots that are not bare, free ones included

    // The index is tuned again once about this many more rows have come or gone.
    uint32_t changes_to_tuning;
    float drift;
    MissCurve misses;
    std::array<StoredCodec, kMaxCodecs> codecs;
    bool is_measured_in_part;  // so the next VACUUM measures again

    void count_changes(size_t rows) { changes_to_tuning -= std::min<size_t>(changes_to_tuning, rows); }
    size_t link_capacity() const { return size_t{2} * m; }
    size_t links_size() const { return link_capacity() * sizeof(NodeId); }
    // The most bytes that a code may take.
    size_t code_room() const { return kSlotSpace - sizeof(Slot) - links_size() - filter_width; }
    size_t slot_size(size_t codec) const {
        return sizeof(Slot) + graph::code_size_of(space, codecs[codec].quantizer) + links_size();
    }
    size_t slots_per_page(size_t slot_size) const {
        return std::min(kMaxSlots, kSlotSpace / (slot_size + filter_width));
    }
};

// The slots of a page: `Byte` is std::byte, or const std::byte.
template <class Byte>
class Slots {
    template <class T>
    using Like = std::conditional_t<std::is_const_v<Byte>, const T, T>;

public:
    Slots(Byte* page, const Meta& meta)
        : page_(page),
          size_(head().slot_size),
          count_(meta.slots_per_page(size_)),
          links_size_(meta.links_size()),
          filter_width_(meta.filter_width) {}

    Like<SlotPageHead>& head() const {
        return *reinterpret_cast<Like<SlotPageHead>*>(page_ + pg::kBodyOffset);
    }
    size_t count() const { return count_; }
    bool is_bare() const { return size_ == sizeof(Slot); }
    bool is_empty() const {
        for (size_t slot = 0; slot < count_; ++slot)
            if ((*this)[slot].role != Role::free)
                return false;
        return true;
    }

    // A link from before the page changed its slot size may lead past the last slot, which reads as free.
    Like<Slot>& operator[](size_t slot) const {
        static Slot absent;
        return slot < count_ ? *reinterpret_cast<Like<Slot>*>(start(slot)) : (absent = {});
    }
    Byte* code(size_t slot) const { return start(slot) + sizeof(Slot); }
    Byte* filter_bytes(size_t slot) const { return start(count_) + slot * filter_width_; }

    std::span<Like<NodeId>> link_room(size_t slot) const {
        return {reinterpret_cast<Like<NodeId>*>(start(slot + 1) - links_size_), links_size_ / sizeof(NodeId)};
    }
    std::span<const NodeId> links(size_t slot) const {
        return link_room(slot).first(std::min<size_t>((*this)[slot].link_count, link_room(slot).size()));
    }
    void set_links(size_t slot, std::span<const NodeId> links) const {
        std::ranges::copy(links, link_room(slot).begin());
        (*this)[slot].link_count = static_cast<uint8_t>(links.size());
    }

private:
    Byte* start(size_t slot) const { return page_ + kSlotsOffset + slot * size_; }

    Byte* page_;
    size_t size_;
    size_t count_;
    size_t links_size_;
    size_t filter_width_;
};

using ReadSlots = Slots<const std::byte>;
using WriteSlots = Slots<std::byte>;

}  // namespace braid::hnsw
