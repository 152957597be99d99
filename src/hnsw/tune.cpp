#include "hnsw/tune.h"

#include <cmath>

#include "core/graph/train.h"
#include "hnsw/linker.h"
#include "hnsw/slots.h"

namespace braid::hnsw {
namespace {

// Queries are harder than stored rows, and the sample is small.
constexpr double kMissMargin = 3;
constexpr double kNarrowest = 24;
constexpr double kUnmeasuredWidth = 100;
// Beyond this, an old centre costs codes more than a tenth of their precision.
constexpr float kMostDrift = 0.5F;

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

void measure_recall(Graph& graph, Haste haste) {
    const std::optional<Measurement> found = measure_misses(graph, haste);
    graph.change_meta([&](Meta& meta, pg::PageEdit&) {
        meta.is_measured = found.has_value();
        meta.is_measured_in_part = found && found->is_partial;
        // A partial sweep overlooks misses, so it may only widen searches.
        const MissCurve least = meta.is_measured_in_part ? meta.misses : MissCurve{};
        std::ranges::transform(found ? found->misses : least, least, meta.misses.begin(), std::ranges::max);
        return true;
    });
}

// Whoever moves the schedule on does the work. If that fails, the next tuning comes at the usual time.
bool claim_tuning(Graph& graph) {
    return graph.meta().changes_to_tuning == 0 && graph.change_meta([](Meta& meta, pg::PageEdit&) {
        if (meta.changes_to_tuning > 0)
            return false;
        schedule_tuning(meta);
        return true;
    });
}

}  // namespace

void tune_after_build(Graph& graph) {
    measure_recall(graph, Haste::none);
    graph.change_meta([](Meta& meta, pg::PageEdit&) {
        schedule_tuning(meta);
        return true;
    });
}

void tune_if_due(Graph& graph, Relation heap, Haste haste) {
    if (graph.meta().codec_count == 0)
        return;
    const bool is_due = claim_tuning(graph);
    if (is_due)
        retrain(graph, heap);
    if (is_due || (graph.meta().is_measured_in_part && haste == Haste::none))
        measure_recall(graph, haste);
}

double width_for(const Meta& meta, double target_recall) {
    if (target_recall >= 1)
        return INFINITY;
    if (!meta.is_measured)
        return kUnmeasuredWidth;
    if (meta.misses.back() > 1 - target_recall)
        return INFINITY;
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
