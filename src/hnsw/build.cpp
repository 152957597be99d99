// A build makes no search of the graph. It encodes the table, and then places and links a layer at a time.
#include <atomic>

#include "core/graph/train.h"
#include "hnsw/build_layer.h"
#include "hnsw/linker.h"
#include "hnsw/points.h"
#include "hnsw/slots.h"
#include "hnsw/tune.h"
#include "hnsw/verbs.h"
#include "index/progress.h"
#include "index/table/sample.h"
#include "pg/space.h"

namespace braid::hnsw {
namespace {

struct Shared {
    std::atomic<uint64_t> rows{0};
};

// Adds no codec if the table has no vector.
void train(Graph& graph, Relation heap, IndexInfo* info) {
    index::report_phase(index::Phase::sampling);
    const auto column = index::VectorColumn::of(graph.index());
    const Meta meta = graph.meta();
    std::optional<graph::Space> space;
    index::sample_table(heap, graph.index(), info, 1, [&](Datum value) {
        space.emplace(Vector(column, value).space_for(meta));
        return true;
    });
    if (!space)
        return;

    const graph::SpaceShape& shape = space->shape();
    Matrix sample(0, shape.kept);
    graph::Point point;
    const size_t count = graph::training_sample_size(shape, meta.wanted_quantizer);
    const double rows = index::sample_table(heap, graph.index(), info, count, [&](Datum value) {
        const Vector vector(column, value);
        index::check_row_dimensions(graph.index(), shape.dimensions, vector.dimensions());
        const bool has_point = vector.place(*space, point);
        if (has_point)
            sample.append(point.values);
        return has_point;
    });
    index::report_phase(index::Phase::training);
    const double usable_rows = sample.rows() >= 64 ? rows : static_cast<double>(sample.rows());
    add_codec(graph, heap, shape,
              graph::train_codec(shape, meta.wanted_quantizer, sample, usable_rows, meta.code_room()));
}

void encode_table(pg::Team& team, Graph& graph, SlotFile& slots) {
    index::report_phase(index::Phase::scanning);
    const auto column = index::VectorColumn::of(team.index());
    const bool has_codec = graph.meta().codec_count > 0;
    std::vector<std::byte> filter_bytes(graph.meta().filter_width);
    std::vector<std::byte> code(has_codec ? graph.codec(0).code_size() : 0);
    graph::Point point;
    uint64_t rows = 0;
    team.scan_table([&](ItemPointerData tid, const Datum* values, const bool* nulls) {
        // Only a concurrent build can see a vector that the sample did not, and its last pass inserts it.
        if (!nulls[0] && !has_codec)
            return;
        index::report_rows_done(static_cast<double>(++rows * team.size()));
        index::encode_filter_columns(team.index(), values, nulls, filter_bytes);
        if (!nulls[0]) {
            const Vector vector(column, values[0]);
            index::check_row_dimensions(team.index(), graph.meta().space.dimensions, vector.dimensions());
            if (vector.place(graph.space(), point)) {
                graph.codec(0).pack(point.values, code.data());
                slots.add(row_header(Role::node, tid, point.squared_length), code, filter_bytes);
                return;
            }
        }
        add_slot(graph, {row_header(Role::bare, tid), {}, {}, filter_bytes});
    });
    slots.finish();
    team.shared<Shared>().rows += rows;
}

void set_entry(Graph& graph, const Layer& layer) {
    // A cell's first slot is never a twin.
    graph.change_meta([&](Meta& meta, pg::PageEdit&) {
        meta.entry = layer.node(0);
        meta.top_layer = static_cast<uint8_t>(layer.number);
        return true;
    });
}

const pg::TeamTask kBuild("hnsw build", [](pg::Team& team) {
    Graph graph(team.index(), pg::Logging::deferred);
    auto slots = std::make_unique<SlotFile>(team, graph, 0);
    encode_table(team, graph, *slots);
    for (int number = 0;; ++number) {
        size_t total = 0;
        team.exchange<size_t>(std::array{slots->size()},
                              [&](std::span<const size_t> own) { total += own[0]; });
        if (total == 0)
            break;
        auto above = std::make_unique<SlotFile>(team, graph, number + 1);
        const Layer layer = place_layer(team, graph, number, *slots, total, *above);
        link_layer(team, graph, layer);
        if (team.is_leader())
            set_entry(graph, layer);
        slots = std::move(above);
    }
});

}  // namespace

index::BuildCounts build(Relation heap, Relation index, IndexInfo* info) {
    pg::write_metapage(index, [&](pg::MutablePage page) { init_metapage(index, page); });
    Graph graph(index, pg::Logging::deferred);
    train(graph, heap, info);
    Shared shared;
    const double table_rows =
        pg::run_team(kBuild, heap, index, info, std::as_writable_bytes(std::span(&shared, 1)));

    graph.refresh();
    if (graph.meta().entry != kNoNode) {
        index::report_phase(index::Phase::measuring);
        adopt_orphans(graph, &check_interrupts);
        tune_after_build(graph);
    }
    index::report_phase(index::Phase::writing);
    return {table_rows, static_cast<double>(shared.rows)};
}

}  // namespace braid::hnsw
