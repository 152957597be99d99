#include "core/graph/train.h"
#include "hnsw/linker.h"
#include "hnsw/options.h"
#include "hnsw/points.h"
#include "hnsw/slots.h"
#include "hnsw/tune.h"
#include "hnsw/verbs.h"
#include "pg/test_point.h"

namespace braid::hnsw {
namespace {

// A search this narrow usually finds a node with the same code, if there is one.
constexpr size_t kTwinSearchWidth = 12;
constexpr size_t kDescentWidth = 2;

class Insertion {
public:
    Insertion(Graph& graph, const index::NewRow& row, const graph::Point& point)
        : graph_(graph),
          row_(row),
          point_(point),
          header_(row_header(Role::node, row.tid, point.squared_length, graph.newest_codec())),
          linker_(graph),
          code_(linker_.codec().code_size()),
          width_(std::max<size_t>(Options::of(row.index).ef_construction, graph.meta().m)) {
        linker_.codec().pack(point.values, code_.data());
    }

    void run() {
        const int top = top_layer_for(point_hash(header_, code_) ^ pg::tid_number(row_.tid), graph_.meta().m);
        std::vector<std::vector<NodeId>> links(top + 1);
        if (!find_links(links))
            return;

        pg::test_point("hnsw links chosen");
        // Upwards, so that each slot's way down is there before it.
        NodeId node = add_slot(graph_, {header_, code_, links[0], row_.filter_bytes});
        connect(node, 0, links[0]);
        for (int layer = 1; layer <= top; ++layer) {
            node = add_slot(graph_, {upper_header(header_, node, layer), code_, links[layer], {}});
            connect(node, layer, links[layer]);
        }
    }

private:
    // False if the row became a twin instead.
    bool find_links(std::span<std::vector<NodeId>> links) {
        Searcher searcher(graph_, point_, graph::Query::Purpose::link);
        searched_entry_ = graph_.meta().entry;
        for (int layer = std::min(static_cast<int>(links.size()) - 1, searcher.layer()); layer >= 0;
             --layer) {
            searcher.descend(layer, kDescentWidth);
            for (const size_t width : {kTwinSearchWidth, width_}) {
                searcher.run(width);
                if (layer == 0 && join_twins(searcher.beam()))
                    return false;
            }
            links[layer] = linker_.choose_by_search(code_.data(), searcher, width_, kNoNode);
        }
        return true;
    }

    void connect(NodeId node, int layer, std::span<const NodeId> links) {
        linker_.link_back(node, layer, links);
        if (!links.empty())
            return;
        // If the search met only nodes that VACUUM is removing, the graph starts afresh from this one.
        const NodeId entry = graph_.meta().entry;
        const bool is_abandoned = layer == 0 && entry == searched_entry_ && entry != kNoNode &&
                                  graph_.lock(entry).slots[slot_of(entry)].role != Role::node;
        const bool is_entry = graph_.change_meta([&](Meta& meta, pg::PageEdit&) {
            if (meta.entry != kNoNode && meta.top_layer >= layer && !(is_abandoned && meta.entry == entry))
                return false;
            meta.entry = node;
            meta.top_layer = static_cast<uint8_t>(layer);
            return true;
        });
        // Another backend started the layer while we thought it empty.
        if (!is_entry)
            linker_.relink(node, layer, width_);
    }

    bool is_same_point(const Slot& slot, const ReadSlots& slots) const {
        if (!slot.is_node_of(0) || !graph_.has_code(slot, slots.head().slot_size) ||
            slot.squared_length != header_.squared_length)
            return false;
        const graph::Codec& codec = graph_.codec(slot.codec);
        std::vector<std::byte> code(codec.code_size());
        codec.pack(point_.values, code.data());
        return std::memcmp(slot.code(), code.data(), code.size()) == 0;
    }

    bool join_twins(const graph::Walk& beam) {
        for (size_t position = 0; position < std::min<size_t>(beam.size(), 2); ++position) {
            const NodeId head = beam[position].node;
            SlotPage locked = graph_.lock(head);
            const Slot seen = locked.slots[slot_of(head)];
            const bool is_same = is_same_point(locked.slots[slot_of(head)], locked.slots);
            locked.page.release();
            if (is_same && hang_from(head, seen.next))
                return true;
        }
        return false;
    }

    // The twin is written first, and then put at the front of the chain if that has not changed meanwhile.
    bool hang_from(NodeId head, NodeId first) {
        Slot header = header_;
        header.role = Role::twin;
        header.next = first;
        pg::test_point("hnsw twin found");
        const NodeId twin = add_slot(graph_, {header, code_, {}, row_.filter_bytes});
        while (true) {
            SlotPage locked = graph_.lock(head, pg::Lock::exclusive);
            const Slot& slot = locked.slots[slot_of(head)];
            const bool is_head = is_same_point(slot, locked.slots);
            if (is_head && slot.next == header.next)
                return graph_.change(locked, [&](WriteSlots slots) {
                    slots[slot_of(head)].next = twin;
                    return true;
                });
            // If VACUUM has taken the head, the twin becomes a node in its own right.
            header.role = is_head ? Role::twin : Role::node;
            header.next = is_head ? slot.next : kNoNode;
            locked.page.release();
            graph_.change(graph_.lock(twin, pg::Lock::exclusive), [&](WriteSlots slots) {
                slots[slot_of(twin)] = header;
                return true;
            });
            if (!is_head) {
                searched_entry_ = kNoNode;
                connect(twin, 0, {});
                return true;
            }
        }
    }

    Graph& graph_;
    const index::NewRow& row_;
    const graph::Point& point_;
    Slot header_;
    Linker linker_;
    std::vector<std::byte> code_;
    size_t width_;
    NodeId searched_entry_ = kNoNode;
};

// The first vector fixes the space, and stands in for a sample until there are enough rows to train on.
void start_graph(Graph& graph, Relation heap, const Vector& vector) {
    const graph::Space space(vector.space_for(graph.meta()));
    graph::Point point;
    if (!vector.place(space, point))
        point.values.assign(space.shape().kept, 0);
    add_codec(graph, heap, space.shape(),
              graph::train_codec(space.shape(), graph.meta().wanted_quantizer,
                                 MatrixView::of_row(point.values), 1, graph.meta().code_room()));
}

}  // namespace

void insert(const index::NewRow& row) {
    Graph graph(row.index);
    graph::Point point;
    bool has_point = false;
    if (!row.is_null) {
        const auto column = index::VectorColumn::of(row.index);
        const Vector vector(column, row.value);
        if (graph.meta().codec_count == 0)
            start_graph(graph, row.heap, vector);
        index::check_row_dimensions(row.index, graph.meta().space.dimensions, vector.dimensions());
        has_point = vector.place(graph.space(), point);
    }
    if (!has_point) {
        add_slot(graph, {row_header(Role::bare, row.tid), {}, {}, row.filter_bytes});
        return;
    }
    Insertion(graph, row, point).run();
    tune_if_due(graph, row.heap, Haste::writer_waits);
}

}  // namespace braid::hnsw
