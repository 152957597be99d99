// Sorting a layer's slots into cells and onto pages.
#include <unordered_map>

#include "hnsw/build_layer.h"
#include "hnsw/points.h"
#include "hnsw/slots.h"
#include "index/filter/tree.h"
#include "index/progress.h"

namespace braid::hnsw {
namespace {

constexpr size_t kCellSize = 320;
constexpr size_t kSamplesPerCell = 24;
constexpr size_t kFewestSamplesPerCell = 4;

std::string name_for(const char* topic, int layer, size_t member = 0, size_t part = 0) {
    return strformat("%s.%d.%zu.%zu", topic, layer, member, part);
}

graph::CellDirectory train_cells(pg::Team& team, const graph::Codec& codec, int layer, const SlotFile& slots,
                                 size_t total) {
    const size_t most_samples =
        std::max<size_t>(team.memory() / 3 / codec.code_size(), kFewestSamplesPerCell);
    const size_t cells = std::clamp<size_t>(total / kCellSize, 1, most_samples / kFewestSamplesPerCell);
    const size_t samples = std::min(cells * kSamplesPerCell, most_samples);
    graph::Codes sample;
    slots.read((total + samples - 1) / samples, [&](const Slot& header, const std::byte*) {
        sample.insert(sample.end(), header.code(), header.code() + codec.code_size());
    });
    team.put(name_for("sample", layer, team.member()), sample);
    team.wait_for_all();
    if (team.is_leader()) {
        for (int member = 1; member < team.size(); ++member)
            std::ranges::copy(team.get<std::byte>(name_for("sample", layer, member)),
                              std::back_inserter(sample));
        team.put(name_for("centroids", layer), graph::train_centroids(codec, sample, cells));
    }
    team.wait_for_all();
    return {codec, team.get<std::byte>(name_for("centroids", layer))};
}

// Writes each slot's cell to a file, and returns how many each cell got.
std::vector<uint32_t> assign_cells(pg::Team& team, const Layer& layer, const SlotFile& slots,
                                   size_t code_size) {
    constexpr size_t kBytesAtOnce = size_t{1} << 19;
    std::vector<uint32_t> counts(layer.cells.size());
    pg::TeamFile file = team.create_file(layer.file_name("cells", team.member()));
    graph::Codes codes;
    size_t done = 0;
    const auto flush = [&] {
        const std::vector<uint32_t> cells = layer.cells.assign(codes);
        for (const uint32_t cell : cells)
            ++counts[cell];
        file.write(std::as_bytes(std::span(cells)));
        codes.clear();
        if (layer.number == 0)
            index::report_rows_done(static_cast<double>((done += cells.size()) * team.size()));
    };
    slots.read(1, [&](const Slot& header, const std::byte*) {
        codes.insert(codes.end(), header.code(), header.code() + code_size);
        if (codes.size() >= kBytesAtOnce)
            flush();
    });
    flush();
    file.close();
    return counts;
}

// Sets the cells' starts, and returns where this member's slots begin in each.
std::vector<uint32_t> lay_out_cells(pg::Team& team, Layer& layer, std::span<const uint32_t> own_counts) {
    std::vector<uint32_t> sizes(layer.cells.size());
    std::vector<uint32_t> own_starts;
    int member = 0;
    team.exchange<uint32_t>(own_counts, [&](std::span<const uint32_t> counts) {
        if (member++ == team.member())
            own_starts = sizes;
        std::ranges::transform(sizes, counts, sizes.begin(), std::plus());
    });
    layer.cell_starts = {0};
    for (size_t cell = 0; cell < sizes.size(); ++cell) {
        own_starts[cell] += layer.cell_starts.back();
        layer.cell_starts.push_back(layer.cell_starts.back() + sizes[cell]);
    }
    return own_starts;
}

// Only one page of each cell is being filled at a time, so this needs few buffers.
void write_slots(pg::Team& team, const Graph& graph, const Layer& layer, const SlotFile& slots,
                 std::vector<uint32_t> next_positions) {
    const size_t code_size = graph.codec(0).code_size();
    const size_t filter_width = layer.number == 0 ? graph.meta().filter_width : 0;
    pg::TeamFile cells = team.open_file(layer.file_name("cells", team.member()));
    index::FilterTree tree(graph.index(), graph.logging());
    slots.read(1, [&](const Slot& header, const std::byte* filter_bytes) {
        uint32_t cell = 0;
        cells.read(std::as_writable_bytes(std::span(&cell, 1)));
        const NodeId node = layer.node(next_positions[cell]++);
        graph.change(graph.lock(node, pg::Lock::exclusive), [&](WriteSlots page) {
            SlotContents{header, {header.code(), code_size}, {}, {filter_bytes, filter_width}}.write(
                page, slot_of(node));
            return true;
        });
        if (header.has_row())
            tree.add({header.tid, node}, {filter_bytes, filter_width});
    });
}

// Equal codes are all in one cell.
void chain_twins_and_promote(const Graph& graph, const Layer& layer, size_t cell, SlotFile& above) {
    const size_t code_size = graph.codec(0).code_size();
    std::unordered_map<uint64_t, NodeId> heads;
    const size_t end = layer.cell_starts[cell + 1];
    for (size_t position = layer.cell_starts[cell]; position < end; ++position) {
        check_interrupts();
        const NodeId node = layer.node(position);
        SlotCopy slot;
        slot.assign(graph.lock(node).slots[slot_of(node)], code_size);
        const uint64_t hash = point_hash(*slot, {slot->code(), code_size});
        const NodeId head = layer.number == 0 ? heads.try_emplace(hash, node).first->second : node;
        if (head == node) {
            if (top_layer_for(hash, graph.meta().m) > layer.number)
                above.add(upper_header(*slot, node, layer.number + 1), {slot->code(), code_size}, {});
            continue;
        }
        NodeId first = kNoNode;
        graph.change(graph.lock(head, pg::Lock::exclusive), [&](WriteSlots slots) {
            first = std::exchange(slots[slot_of(head)].next, node);
            return true;
        });
        graph.change(graph.lock(node, pg::Lock::exclusive), [&](WriteSlots slots) {
            slots[slot_of(node)].role = Role::twin;
            slots[slot_of(node)].next = first;
            return true;
        });
    }
}

}  // namespace

SlotFile::SlotFile(pg::Team& team, const Graph& graph, int layer)
    : team_(team),
      name_(name_for("slots", layer, team.member())),
      code_size_(graph.meta().codec_count > 0 ? graph.codec(0).code_size() : 0),
      filter_width_(layer == 0 ? graph.meta().filter_width : 0),
      file_(team.create_file(name_)) {}

void SlotFile::add(const Slot& header, std::span<const std::byte> code,
                   std::span<const std::byte> filter_bytes) {
    file_->write(std::as_bytes(std::span(&header, 1)));
    file_->write(code);
    file_->write(filter_bytes);
    ++size_;
}

void SlotFile::read(size_t stride, FunctionRef<void(const Slot&, const std::byte*)> visit) const {
    std::vector<std::byte> record(sizeof(Slot) + code_size_ + filter_width_);
    pg::TeamFile file = team_.open_file(name_);
    for (size_t position = 0; position < size_; position += stride) {
        check_interrupts();
        if (stride > 1)
            file.seek(position * record.size());
        file.read(record);
        visit(*reinterpret_cast<const Slot*>(record.data()), record.data() + sizeof(Slot) + code_size_);
    }
}

void Layer::visit(const Graph& graph, size_t first, size_t end,
                  FunctionRef<void(NodeId, const Slot&)> visit) const {
    while (first < end) {
        check_interrupts();
        const SlotPage locked = graph.lock(node(first));
        for (size_t slot = first % per_page; slot < per_page && first < end; ++slot, ++first)
            visit(node_at(locked.page.block(), slot), locked.slots[slot]);
    }
}

std::string Layer::file_name(const char* topic, size_t member, size_t part) const {
    return name_for(topic, number, member, part);
}

Layer place_layer(pg::Team& team, Graph& graph, int number, const SlotFile& slots, size_t total,
                  SlotFile& above) {
    if (number == 0)
        index::report_phase(index::Phase::partitioning, static_cast<double>(total));
    const graph::Codec& codec = graph.codec(0);
    Layer layer{number,
                pg::page_count(graph.index()),
                graph.meta().slots_per_page(graph.slot_size(0)),
                train_cells(team, codec, number, slots, total),
                {}};
    const std::vector<uint32_t> counts = assign_cells(team, layer, slots, codec.code_size());
    if (team.member() == team.size() - 1)
        add_pages(graph, total);
    team.wait_for_all();

    graph.refresh();
    write_slots(team, graph, layer, slots, lay_out_cells(team, layer, counts));
    slots.remove();
    team.wait_for_all();
    team.share_out(layer.cells.size(),
                   [&](size_t cell) { chain_twins_and_promote(graph, layer, cell, above); });
    above.finish();
    return layer;
}

}  // namespace braid::hnsw
