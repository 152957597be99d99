#include <array>
#include <cmath>

#include "ivf/generation.h"
#include "ivf/options.h"
#include "ivf/retrain.h"
#include "ivf/verbs.h"

namespace braid::ivf {
namespace {

double rounded(double share) {
    return std::round(share * 1000) / 1000;
}

uint64_t count_rows(const List& list, uint32_t first_position = 0) {
    uint64_t rows = 0;
    list.walk([&](const pg::LockedPage& page) {
        rows += page.tag().label >= first_position ? page.as<ListHeader>().rows : 0;
    });
    return rows;
}

uint64_t count_rows(Relation index, const GenerationInfo& info, Place first) {
    if (!info.exists())
        return 0;
    const std::shared_ptr<Generation> generation = Generation::open(index, info);
    uint64_t rows = 0;
    for (uint32_t list = first.list; list < generation->lists_per_table(); ++list)
        rows += count_rows(generation->list(index, list), list == first.list ? first.position : 0);
    return rows;
}

void describe_model(const Generation& generation, index::Report& report) {
    const lists::ModelShape& shape = generation.model().shape();
    if (shape.hash_bits > 0) {
        report.add_number("bits", shape.hash_bits);
        report.add_number("tables", static_cast<double>(generation.model().partitioner().tables()));
        return;
    }
    report.add_number("lists", static_cast<double>(generation.model().partitioner().lists()));
    if (shape.codec != lists::CodecKind::product)
        return;
    report.add_number("subvectors", shape.subvectors);
    report.add_number("bits", shape.code_bits);
    report.add_flag("opq", shape.rotation == lists::RotationKind::learned);
    report.add_flag("anisotropic", shape.parallel_weight > 0);
}

}  // namespace

void describe(lists::Family family, Relation index, index::Report& report) {
    static constexpr std::array kStages{"steady", "training", "moving", "measuring", "sweeping"};
    const Meta meta = read_meta(index);
    const double target = target_recall_of(index, family);
    const std::shared_ptr<Generation> current =
        meta.current.exists() ? Generation::open(index, meta.current) : nullptr;

    report.add_number("format_version", kFormatVersion);
    report.add_object("options", [&] {
        report.add_number("target_recall", target);
        if (const size_t probes = probes_of(index, family); probes > 0)
            report.add_number("probes", static_cast<double>(probes));
        if (meta.current.is_trained != 0)
            describe_model(*current, report);
    });
    const uint64_t rows = count_rows(DistancelessList(index).list()) + count_rows(index, meta.current, {}) +
                          count_rows(index, meta.previous, meta.progress.next);
    report.add_number("rows", static_cast<double>(rows));
    // VACUUM removes rows outright, so none is held that is known to be dead.
    report.add_number("dead_rows", 0);
    report.add_flag("trained", meta.current.is_trained != 0);
    report.add_number("trainings", meta.trainings);
    report.add_text("stage", kStages[static_cast<size_t>(meta.stage)]);
    report.add_number("drift", rounded(drift_of(meta.counts)));
    if (!current)
        return;
    report.add_number("dimensions", current->model().shape().dims);
    report.add_number("code_bytes", static_cast<double>(current->model().layout().code_bytes()));
    if (const lists::Model& model = current->model(); model.has_stray_list())
        report.add_number("stray_rows",
                          static_cast<double>(count_rows(current->list(index, model.stray_list()))));
    if (const lists::Calibration& calibration = meta.current.calibration; calibration.is_complete())
        report.add_number("measured_recall", rounded(calibration.recall_at(calibration.effort_for(target))));
}

}  // namespace braid::ivf
