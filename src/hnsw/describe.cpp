#include <cmath>

#include "hnsw/options.h"
#include "hnsw/tune.h"
#include "hnsw/verbs.h"

namespace braid::hnsw {

void describe(Relation index, index::Report& report) {
    const Graph graph(index);
    const Meta& meta = graph.meta();
    const Options options = Options::of(index);
    double rows = 0;
    double nodes = 0;
    double links = 0;
    double dead_rows = 0;
    double free_slots = 0;
    graph.visit_slot_pages([&](BlockNumber, const ReadSlots& slots) {
        for (size_t position = 0; position < slots.count(); ++position) {
            const Slot& slot = slots[position];
            rows += slot.has_row() ? 1 : 0;
            nodes += slot.is_node_of(0) ? 1 : 0;
            links += slot.is_node_of(0) ? slot.link_count : 0;
            free_slots += slot.role == Role::free ? 1 : 0;
            dead_rows += slot.role != Role::free && slot.layer == 0 && !slot.has_row() ? 1 : 0;
        }
    });

    const double width =
        options.chosen_width() > 0 ? options.chosen_width() : width_for(meta, options.target_recall);
    report.add_number("format_version", kFormatVersion);
    report.add_object("options", [&] {
        report.add_number("m", meta.m);
        report.add_number("ef_construction", options.ef_construction);
        report.add_number("ef_search", std::ceil(std::min<double>(width, std::max(meta.capacity, 100U))));
        report.add_number("target_recall", options.target_recall);
        report.add_text("quantizer",
                        name_of(meta.codec_count > 0 ? meta.codecs[graph.newest_codec()].quantizer
                                                     : meta.wanted_quantizer));
    });
    report.add_number("rows", rows);
    report.add_number("dead_rows", dead_rows);
    report.add_number("free_slots", free_slots);
    report.add_number("dimensions", meta.space.dimensions);
    report.add_number("layers", meta.entry == kNoNode ? 0 : meta.top_layer + 1);
    report.add_number("links_per_node", nodes > 0 ? std::round(10 * links / nodes) / 10 : 0);
    report.add_number("quantizers_trained", meta.codec_count);
    report.add_number("drift", std::round(1000 * meta.drift) / 1000);
    if (meta.is_measured)
        report.add_number("measured_recall", std::round(1000 * recall_at(meta, width)) / 1000);
}

}  // namespace braid::hnsw
