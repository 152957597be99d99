#include "hnsw/slots.h"

#include "index/filter/tree.h"
#include "pg/blob.h"
#include "pg/space.h"

namespace braid::hnsw {
namespace {

BlockNumber& open_chain(Meta& meta, bool is_bare) {
    return is_bare ? meta.open_bare_pages : meta.open_pages;
}

size_t first_free(ReadSlots slots) {
    size_t slot = 0;
    while (slot < slots.count() && slots[slot].role != Role::free)
        ++slot;
    return slot;
}

void push_open(Meta& meta, pg::MutablePage page, BlockNumber block) {
    auto& head = page.as<SlotPageHead>();
    head.is_open = true;
    page.tag().next = std::exchange(open_chain(meta, head.slot_size == sizeof(Slot)), block);
}

pg::MutablePage init_page(const Graph& graph, Meta& meta, pg::PageEdit& edit, const pg::LockedPage& page,
                          size_t slot_size) {
    if (page.block() >= kMaxPages)
        throw Error(kLimitExceeded, strformat("index \"%s\" is full", RelationGetRelationName(graph.index())))
            .with_detail("An hnsw index holds at most 512 GB.")
            .with_hint("Partition the table.");
    const pg::MutablePage image = edit.init(page, kSlotPage, 0, pg::kBodySize);
    image.as<SlotPageHead>() = {static_cast<uint16_t>(slot_size), false, 0, InvalidBlockNumber};
    meta.page_count = page.block() + 1;
    if (slot_size == sizeof(Slot))
        image.as<SlotPageHead>().next_bare = std::exchange(meta.bare_pages, page.block());
    else
        meta.capacity += meta.slots_per_page(slot_size);
    return image;
}

// Replaces the first open page, which the caller found of no use, unless another backend already has.
void advance_open_chain(Graph& graph, BlockNumber seen, size_t slot_size) {
    const bool is_bare = slot_size == sizeof(Slot);
    std::optional<pg::LockedPage> page;
    graph.change_meta([&](Meta& meta, pg::PageEdit& edit) {
        if (open_chain(meta, is_bare) != seen)
            return false;
        if (seen == InvalidBlockNumber) {
            page = pg::append_page(graph.index());
            push_open(meta, init_page(graph, meta, edit, *page, slot_size), page->block());
            meta.count_changes(is_bare ? 0 : meta.slots_per_page(slot_size));
            return true;
        }
        SlotPage full = graph.lock(node_at(seen, 0), pg::Lock::exclusive);
        if (full.slots.head().slot_size == slot_size && first_free(full.slots) < full.slots.count())
            return false;
        const bool may_resize =
            !is_bare && slot_size == meta.slot_size(meta.codec_count - 1) && full.slots.is_empty();
        page = std::move(full.page);
        const pg::MutablePage image = edit.modify(*page);
        if (may_resize) {
            meta.capacity += meta.slots_per_page(slot_size) - full.slots.count();
            std::ranges::fill(image.body().subspan(sizeof(SlotPageHead)), std::byte{0});
            image.as<SlotPageHead>().slot_size = static_cast<uint16_t>(slot_size);
            return true;
        }
        image.as<SlotPageHead>().is_open = false;
        open_chain(meta, is_bare) = std::exchange(image.tag().next, InvalidBlockNumber);
        return true;
    });
}

}  // namespace

void SlotContents::write(WriteSlots slots, size_t slot) const {
    slots[slot] = header;
    std::ranges::copy(code, slots.code(slot));
    std::ranges::copy(filter_bytes, slots.filter_bytes(slot));
    if (!links.empty())
        slots.set_links(slot, links);
}

NodeId add_slot(Graph& graph, const SlotContents& contents) {
    const bool is_bare = contents.code.empty();
    const size_t slot_size = is_bare ? sizeof(Slot) : graph.slot_size(contents.header.codec);
    while (true) {
        const BlockNumber block = is_bare ? graph.meta().open_bare_pages : graph.meta().open_pages;
        if (block != InvalidBlockNumber) {
            SlotPage locked = graph.lock(node_at(block, 0), pg::Lock::exclusive);
            const size_t slot = first_free(locked.slots);
            if (locked.slots.head().slot_size == slot_size && slot < locked.slots.count()) {
                graph.change(locked, [&](WriteSlots slots) {
                    contents.write(slots, slot);
                    return true;
                });
                locked.page.release();
                if (contents.header.has_row())
                    index::FilterTree(graph.index(), graph.logging())
                        .add({contents.header.tid, node_at(block, slot)}, contents.filter_bytes);
                return node_at(block, slot);
            }
        }
        advance_open_chain(graph, block, slot_size);
        check_interrupts();
    }
}

void add_pages(Graph& graph, size_t count) {
    const size_t slot_size = graph.slot_size(graph.newest_codec());
    const size_t per_page = graph.meta().slots_per_page(slot_size);
    for (size_t made = 0; made < count; made += per_page) {
        std::optional<pg::LockedPage> page;
        graph.change_meta([&](Meta& meta, pg::PageEdit& edit) {
            page = pg::append_page(graph.index());
            const pg::MutablePage image = init_page(graph, meta, edit, *page, slot_size);
            if (made + per_page > count)
                push_open(meta, image, page->block());
            return true;
        });
        page.reset();
        check_interrupts();
    }
}

void reopen_page(Graph& graph, BlockNumber block) {
    std::optional<SlotPage> locked;
    graph.change_meta([&](Meta& meta, pg::PageEdit& edit) {
        locked = graph.lock(node_at(block, 0), pg::Lock::exclusive);
        const ReadSlots& slots = locked->slots;
        const bool is_of_use = slots.is_bare() ||
                               slots.head().slot_size == meta.slot_size(meta.codec_count - 1) ||
                               slots.is_empty();
        if (slots.head().is_open || !is_of_use)
            return false;
        push_open(meta, edit.modify(locked->page), block);
        return true;
    });
}

void add_codec(Graph& graph, Relation heap, const graph::SpaceShape& space, const graph::CodecModel& model) {
    const uint8_t number = graph.meta().codec_count;
    const BlockNumber first_page =
        pg::write_blob(graph.index(), heap, kCodecPage, number, model.to_bytes(), graph.logging());
    graph.change_meta([&](Meta& meta, pg::PageEdit&) {
        if (meta.codec_count != number)
            return false;
        meta.space = space;
        meta.codecs[meta.codec_count++] = {first_page, model.header.quantizer, false, {}};
        return true;
    });
}

}  // namespace braid::hnsw
