// The two halves of building one layer. Every member of the team calls each.
#pragma once

#include "core/graph/cells.h"
#include "hnsw/graph.h"
#include "pg/team.h"

namespace braid::hnsw {

// One member's share of a layer's slots, in a temporary file: for each a header, a code and filter bytes.
class SlotFile {
public:
    SlotFile(pg::Team& team, const Graph& graph, int layer);

    size_t size() const { return size_; }
    void add(const Slot& header, std::span<const std::byte> code, std::span<const std::byte> filter_bytes);
    void finish() { file_->close(); }
    // Visits every `stride`th slot, in the order that they were added.
    void read(size_t stride,
              FunctionRef<void(const Slot& header, const std::byte* filter_bytes)> visit) const;
    void remove() const { team_.delete_file(name_); }

private:
    pg::Team& team_;
    std::string name_;
    size_t code_size_;
    size_t filter_width_;
    std::optional<pg::TeamFile> file_;
    size_t size_ = 0;
};

// A layer's slots fill a run of pages, cell after cell, so near nodes share pages.
struct Layer {
    int number;
    BlockNumber first_block;
    size_t per_page;
    graph::CellDirectory cells;
    std::vector<uint32_t> cell_starts;  // positions; one more than the cells

    size_t size() const { return cell_starts.back(); }
    NodeId node(size_t position) const {
        return node_at(first_block + position / per_page, position % per_page);
    }
    size_t position(NodeId node) const { return (block_of(node) - first_block) * per_page + slot_of(node); }

    // Visits the slots at these positions, each with its page locked.
    void visit(const Graph& graph, size_t first, size_t end,
               FunctionRef<void(NodeId, const Slot&)> visit) const;
    // A name for one of the layer's temporary files.
    std::string file_name(const char* topic, size_t member, size_t part = 0) const;
};

// Writes the members' slots to pages, chains equal codes as twins, and adds to `above` the nodes that rise.
Layer place_layer(pg::Team& team, Graph& graph, int number, const SlotFile& slots, size_t total,
                  SlotFile& above);

void link_layer(pg::Team& team, Graph& graph, const Layer& layer);

}  // namespace braid::hnsw
