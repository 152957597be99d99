// Taking and freeing slots, and adding codecs.
#pragma once

#include "hnsw/graph.h"

namespace braid::hnsw {

struct SlotContents {
    Slot header;
    std::span<const std::byte> code;  // empty for a bare row
    std::span<const NodeId> links;
    std::span<const std::byte> filter_bytes;

    void write(WriteSlots slots, size_t slot) const;
};

// Writes the contents to a free slot, in one WAL record.
NodeId add_slot(Graph& graph, const SlotContents& contents);

// Adds empty pages for `count` slots of the newest codec, at the end of the file. Only the last is open.
void add_pages(Graph& graph, size_t count);

// Offers the page's free slots to inserts, unless they are of a size that is no longer used and the page
// still holds others.
void reopen_page(Graph& graph, BlockNumber block);

// Makes the model the newest codec. Does nothing if another backend has added one since `graph` was read.
void add_codec(Graph& graph, Relation heap, const graph::SpaceShape& space, const graph::CodecModel& model);

}  // namespace braid::hnsw
