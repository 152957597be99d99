#include "hnsw/tune.h"

#include <cmath>

#include "core/graph/train.h"
#include "core/random.h"
#include "hnsw/linker.h"
#include "hnsw/slots.h"

namespace braid::hnsw {
namespace {

constexpr size_t kNearest = 10;
constexpr size_t kQueries = 128;
// Bounds a writer's stall: a search reads this many bytes of codes in about a quarter of a second.
constexpr double kMostBytesRead = 1.5e9;
// Queries are harder than stored rows, and the sample is small.
constexpr double kMissMargin = 3;
constexpr double kNarrowest = 24;
constexpr double kUnmeasuredWidth = 100;
// Beyond this, an old centre costs codes more than a tenth of their precision.
constexpr float kMostDrift = 0.5F;

double curve_width(double point) {
    return kNearest * std::exp2(point / 2);
}

// Up to `count` nodes that hold rows, from all over the index.
std::vector<NodeId> sample_nodes(const Graph& graph, size_t count) {
    const BlockNumber pages = graph.meta().page_count;
    const size_t per_page = 1 + count / pages;
    Random random(pages);
    std::vector<NodeId> nodes;
    const Scatter scatter(pages);
    for (uint64_t step = 1; step < pages && nodes.size() < count; ++step) {
        check_interrupts();
        const auto block = static_cast<BlockNumber>(scatter[step]);
        const std::optional<SlotPage> locked = graph.lock_if_slots(block);
        const size_t start = random.below(kMaxSlots * 1024);
        for (size_t i = 0, taken = 0; locked && i < locked->slots.count() && taken < per_page; ++i) {
            const size_t slot = (start + i) % locked->slots.count();
            if (locked->slots[slot].is_node_of(0)) {
                nodes.push_back(node_at(block, slot));
                ++taken;
            }
        }
    }
    return nodes;
}

// The node and its near copies, on every layer. A real query has no such copies to lead it home. They end
// at the last big jump in distance among the nearest few hundred.
std::vector<NodeId> copies_of(const Graph& graph, NodeId node, const graph::Point& point) {
    constexpr size_t kWidth = 320;
    constexpr size_t kUpperWidth = 32;
    constexpr float kJump = 2.5F;
    Searcher searcher(graph, point, graph::Query::Purpose::link);
    std::vector<Neighbour> met;
    for (int layer = searcher.layer(); layer >= 0; --layer) {
        searcher.descend(layer, kUpperWidth);
        searcher.run(layer == 0 ? kWidth : kUpperWidth,
                     [&](Neighbour near, const ReadSlots&) { met.push_back(near); });
    }
    const graph::Walk& beam = searcher.beam();
    float radius = -graph::kUnreachable;
    for (size_t position = 1; position < beam.size(); ++position)
        if (beam[position].rank > kJump * beam[position - 1].rank)
            radius = beam[position - 1].rank;
    std::vector<NodeId> copies{node};
    for (const Neighbour near : met)
        if (near.rank <= radius)
            copies.push_back(near.node);
    return copies;
}

// Searches for a stored point as if it were not there, wider and wider until its ten nearest have stood
// through a fourfold widening. Those are then the truth. Returns how many nodes it read, or 0 if it failed.
size_t add_misses(const Graph& graph, NodeId node, const graph::Point& point, MissCurve& misses) {
    constexpr size_t kSteadyPoints = 4;
    const std::vector<NodeId> copies = copies_of(graph, node, point);
    Searcher searcher(graph, point, graph::Query::Purpose::answer);
    for (const NodeId copy : copies)
        searcher.skip(copy);
    searcher.descend(0, descent_width(kUnmeasuredWidth / 2));
    std::vector<std::array<float, kNearest>> found;
    for (size_t steady = 0; found.size() < kCurvePoints && (steady < kSteadyPoints || found.size() < 9);) {
        searcher.run(static_cast<size_t>(curve_width(static_cast<double>(found.size()))));
        if (searcher.beam().size() < kNearest)
            return 0;
        std::array<float, kNearest> ranks{};
        for (size_t i = 0; i < kNearest; ++i)
            ranks[i] = searcher.beam()[i].rank;
        steady = !found.empty() && ranks == found.back() ? steady + 1 : 0;
        found.push_back(ranks);
    }
    const float farthest = found.back().back();
    for (size_t point_number = 0; point_number < found.size(); ++point_number)
        misses[point_number] += static_cast<float>(
            std::ranges::count_if(found[point_number], [&](float rank) { return rank > farthest; }));
    return searcher.visited_count();
}

// Stored codes are the sample, since VACUUM may not read the table.
void retrain(Graph& graph, Relation heap) {
    const Meta meta = graph.meta();
    if (!meta.space.is_rotated || meta.codec_count == kMaxCodecs)
        return;
    const Linker linker(graph);
    Matrix sample(0, meta.space.kept);
    graph::Point point;
    for (const NodeId node :
         sample_nodes(graph, graph::training_sample_size(meta.space, meta.wanted_quantizer)))
        if (linker.read_point(node, point))
            sample.append(point.values);
    if (sample.rows() < 64)
        return;
    // The codec must last until the next tuning.
    const graph::CodecModel fresh =
        graph::train_codec(meta.space, meta.wanted_quantizer, sample, 2.0 * meta.capacity, meta.code_room());
    const graph::CodecModel& old = linker.codec().model();
    const float drift = graph::drift(old, fresh, sample);
    // Only the first codec gives way to a coarser one, so that a borderline case does not go to and fro.
    const bool is_finer = fresh.header.quantizer < old.header.quantizer;
    const bool is_trained = fresh.header.quantizer != old.header.quantizer && meta.codec_count == 1;
    const bool is_replaced = is_finer || is_trained || drift > kMostDrift;
    if (is_replaced)
        add_codec(graph, heap, meta.space, fresh);
    graph.change_meta([&](Meta& current, pg::PageEdit&) {
        current.drift = is_replaced ? 0 : drift;
        return true;
    });
}

void schedule_tuning(Meta& meta) {
    meta.changes_to_tuning =
        meta.capacity < graph::kFewestToTrain ? graph::kFewestToTrain - meta.capacity : meta.capacity / 2;
}

}  // namespace

void measure_recall(Graph& graph) {
    const Linker linker(graph);
    MissCurve misses{};
    size_t queries = 0;
    double bytes_read = 0;
    graph::Point point;
    for (const NodeId node : sample_nodes(graph, kQueries)) {
        if (queries >= kQueries / 4 && bytes_read > kMostBytesRead)
            break;
        const size_t visited = linker.read_point(node, point) ? add_misses(graph, node, point, misses) : 0;
        queries += visited > 0 ? 1 : 0;
        bytes_read += static_cast<double>(visited * graph.slot_size(graph.newest_codec()));
    }
    graph.change_meta([&](Meta& meta, pg::PageEdit&) {
        meta.is_measured = queries >= kQueries / 8;
        for (size_t i = 0; i < kCurvePoints; ++i)
            meta.misses[i] = meta.is_measured ? misses[i] / static_cast<float>(queries * kNearest) : 0;
        schedule_tuning(meta);
        return true;
    });
}

void tune_if_due(Graph& graph, Relation heap) {
    if (graph.meta().changes_to_tuning > 0 || graph.meta().codec_count == 0)
        return;
    // Whoever moves the schedule on does the work. If that fails, the next tuning comes at the usual time.
    const bool is_ours = graph.change_meta([](Meta& meta, pg::PageEdit&) {
        const bool is_due = meta.changes_to_tuning == 0;
        schedule_tuning(meta);
        return is_due;
    });
    if (!is_ours)
        return;
    retrain(graph, heap);
    measure_recall(graph);
}

double width_for(const Meta& meta, double target_recall) {
    if (target_recall >= 1)
        return INFINITY;
    if (!meta.is_measured)
        return kUnmeasuredWidth;
    const double allowed = (1 - target_recall) / kMissMargin;
    size_t point = 1;
    while (point + 1 < kCurvePoints && meta.misses[point] > allowed)
        ++point;
    const double fall = meta.misses[point - 1] - meta.misses[point];
    const double overshoot = fall > 0 ? std::clamp((allowed - meta.misses[point]) / fall, 0.0, 1.0) : 0;
    return std::max(kNarrowest, curve_width(static_cast<double>(point) - overshoot));
}

double recall_at(const Meta& meta, double width) {
    size_t point = 0;
    while (point + 1 < kCurvePoints && curve_width(static_cast<double>(point + 1)) <= width)
        ++point;
    return 1 - meta.misses[point];
}

}  // namespace braid::hnsw
