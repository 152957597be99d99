#include "hnsw/options.h"

#include <climits>

extern "C" {
#include "access/reloptions.h"
#include "utils/guc.h"
}

namespace braid::hnsw {
namespace {

using graph::Quantizer;

constexpr int kMaxWidth = 100000;

// In the order of the enumeration.
relopt_enum_elt_def quantizers[] = {
    {"auto", static_cast<int>(Quantizer::automatic)}, {"none", static_cast<int>(Quantizer::none)},
    {"sq8", static_cast<int>(Quantizer::sq8)},        {"sq4", static_cast<int>(Quantizer::sq4)},
    {"pq", static_cast<int>(Quantizer::pq)},          {nullptr, 0}};

int ef_search_setting = 0;
double target_recall_setting = 0;

// pgvector's programs set these to get complete results, which our scans always give.
void define_ignored_settings() {
    static const config_enum_entry kModes[] = {
        {"off", 0, false}, {"relaxed_order", 1, false}, {"strict_order", 2, false}, {nullptr, 0, false}};
    static int mode = 0;
    static int tuples = 20000;
    static double multiplier = 1;
    const char* description = "Has no effect: scans always go on for as long as rows are wanted.";
    DefineCustomEnumVariable("hnsw.iterative_scan", description, nullptr, &mode, mode, kModes, PGC_USERSET, 0,
                             nullptr, nullptr, nullptr);
    DefineCustomIntVariable("hnsw.max_scan_tuples", description, nullptr, &tuples, tuples, 1, INT_MAX,
                            PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomRealVariable("hnsw.scan_mem_multiplier", description, nullptr, &multiplier, multiplier, 1,
                             1000, PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

const pg::OnLoad settings([] {
    pg::call([] {
        DefineCustomIntVariable("hnsw.ef_search", "Sets the width of the beam of an hnsw search.",
                                "With 0, each index uses the width that it measured for its target_recall.",
                                &ef_search_setting, 0, 0, kMaxWidth, PGC_USERSET, 0, nullptr, nullptr,
                                nullptr);
        DefineCustomRealVariable("hnsw.target_recall", "Sets the recall that a search aims for.",
                                 "0 leaves it to the index.", &target_recall_setting, 0, 0, 1, PGC_USERSET, 0,
                                 nullptr, nullptr, nullptr);
        define_ignored_settings();
        MarkGUCPrefixReserved("hnsw");
    });
});

}  // namespace

Options Options::of(Relation index) {
    Options options = index::options_of<Options>(index);
    if (target_recall_setting != 0)
        options.target_recall = target_recall_setting;
    return options;
}

int Options::chosen_width() const {
    return ef_search_setting != 0 ? ef_search_setting : ef_search;
}

void define_options(local_relopts* options) {
    init_local_reloptions(options, sizeof(Options));
    add_local_int_reloption(options, "m", "Half of the most links that a node may have", 16, 2, 100,
                            offsetof(Options, m));
    add_local_int_reloption(options, "ef_construction", "Candidates for a new node's links", 64, 4, 1000,
                            offsetof(Options, ef_construction));
    add_local_int_reloption(options, "ef_search", "Width of a search's beam, or 0 for the measured one", 0, 0,
                            kMaxWidth, offsetof(Options, ef_search));
    add_local_enum_reloption(options, "quantizer", "How vectors are stored in the graph", quantizers,
                             static_cast<int>(Quantizer::automatic),
                             "Valid values are \"auto\", \"none\", \"sq8\", \"sq4\", and \"pq\".",
                             offsetof(Options, quantizer));
    add_local_real_reloption(options, "target_recall", "Share of the ten nearest rows to find", 0.95, 0.5, 1,
                             offsetof(Options, target_recall));
}

const char* name_of(Quantizer quantizer) {
    return quantizers[static_cast<int>(quantizer)].string_val;
}

}  // namespace braid::hnsw
