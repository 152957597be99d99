#include "ivf/options.h"

#include <array>

#include "index/method.h"
#include "index/vector_column.h"

extern "C" {
#include "access/reloptions.h"
#include "utils/guc.h"
}

namespace braid::ivf {
namespace {

using lists::Family;

constexpr int kMaxLists = 32768;
constexpr int kMaxProbes = 1 << lists::kMaxHashBits;
constexpr int kAutomatic = 0;

enum Choice { kUnset, kOn, kOff };

// Each method defines only its own; the others stay zero.
struct Options {
    int32 header;
    double target_recall;
    int probes;
    int lists;
    int subvectors;
    int bits;
    int tables;
    int opq;
    bool anisotropic;
};

struct Session {
    int probes;
    double target_recall;
};

Session& session_of(Family family) {
    static std::array<Session, 3> sessions{};
    return sessions[static_cast<size_t>(family)];
}

void define_efforts(Family family, const char* probes, const char* target_recall) {
    DefineCustomIntVariable(probes, "Sets how many lists a search reads at first; for lsh, in each table.",
                            "0 leaves it to the index.", &session_of(family).probes, kAutomatic, 0,
                            kMaxProbes, PGC_USERSET, 0, nullptr, nullptr, nullptr);
    DefineCustomRealVariable(target_recall, "Sets the recall that a search aims for.",
                             "0 leaves it to the index.", &session_of(family).target_recall, kAutomatic, 0, 1,
                             PGC_USERSET, 0, nullptr, nullptr, nullptr);
}

void define_settings() {
    static int max_probes = kMaxLists;
    static int iterative_scan = 0;
    static const config_enum_entry kIterativeScans[] = {{"off", 0, false}, {"relaxed_order", 1, false}, {}};
    pg::call([] {
        define_efforts(Family::ivfpq, "ivfpq.probes", "ivfpq.target_recall");
        define_efforts(Family::ivfflat, "ivfflat.probes", "ivfflat.target_recall");
        define_efforts(Family::lsh, "lsh.probes", "lsh.target_recall");

        const char* why = "A scan always goes on for as long as rows are wanted.";
        DefineCustomEnumVariable("ivfflat.iterative_scan", "Has no effect.", why, &iterative_scan, 0,
                                 kIterativeScans, PGC_USERSET, 0, nullptr, nullptr, nullptr);
        DefineCustomIntVariable("ivfflat.max_probes", "Has no effect.", why, &max_probes, kMaxLists, 1,
                                kMaxLists, PGC_USERSET, 0, nullptr, nullptr, nullptr);
        for (const char* prefix : {"ivfpq", "ivfflat", "lsh"})
            MarkGUCPrefixReserved(prefix);
    });
}

const pg::OnLoad settings(define_settings);

}  // namespace

void define_options(Family family, local_relopts* options) {
    static relopt_enum_elt_def code_bits[] = {{"4", 4}, {"8", 8}, {}};
    static relopt_enum_elt_def choices[] = {{"auto", kUnset}, {"on", kOn},     {"off", kOff},
                                            {"true", kOn},    {"false", kOff}, {}};
    const auto add_size = [&](const char* name, const char* description, int most, size_t offset) {
        add_local_int_reloption(options, name, description, kAutomatic, 1, most, static_cast<int>(offset));
    };
    init_local_reloptions(options, sizeof(Options));
    add_local_real_reloption(options, "target_recall", "Recall at k = 10 that searches aim for", 0.95, 0.1, 1,
                             offsetof(Options, target_recall));
    add_size("probes", "Lists that a search reads at first", kMaxProbes, offsetof(Options, probes));
    if (family == Family::lsh) {
        add_size("bits", "Hyperplanes in each table", lists::kMaxHashBits, offsetof(Options, bits));
        add_size("tables", "Hash tables", lists::kMaxTables, offsetof(Options, tables));
        return;
    }
    add_size("lists", "Inverted lists", kMaxLists, offsetof(Options, lists));
    if (family == Family::ivfflat)
        return;
    add_size("subvectors", "Parts that a vector is quantized in", kMaxDenseDimensions,
             offsetof(Options, subvectors));
    add_local_enum_reloption(options, "bits", "Bits for each subvector", code_bits, 4,
                             "Valid values are 4 and 8.", offsetof(Options, bits));
    add_local_enum_reloption(options, "opq", "Learn a rotation for the codes", choices, kUnset,
                             R"(Valid values are "auto", "on" and "off".)", offsetof(Options, opq));
    add_local_bool_reloption(options, "anisotropic", "For inner product, weigh errors along the vector more",
                             true, offsetof(Options, anisotropic));
}

lists::Design design_of(Relation index, Family family, uint32_t refinements) {
    lists::Design design{family, index::VectorColumn::of(index).metric, kBlockBytes,
                         index::filter_width(index)};
    const auto& options = index::options_of<Options>(index);
    design.refinements = refinements;
    design.lists = options.lists;
    design.tables = options.tables;
    design.subvectors = options.subvectors;
    design.is_anisotropic = options.anisotropic;
    if (options.opq != kUnset)
        design.opq = options.opq == kOn;
    if (family == Family::ivfpq)
        design.code_bits = options.bits;
    if (family == Family::lsh)
        design.hash_bits = options.bits;
    return design;
}

double target_recall_of(Relation index, Family family) {
    const double target = session_of(family).target_recall;
    return target != kAutomatic ? target : index::options_of<Options>(index).target_recall;
}

size_t probes_of(Relation index, Family family) {
    const int probes = session_of(family).probes;
    return probes != kAutomatic ? probes : index::options_of<Options>(index).probes;
}

// pgvector makes 100 lists unless told otherwise, and its applications set probes as a share of those.
size_t lists_to_probe(Relation index, Family family, const lists::Partitioner& partitioner) {
    constexpr size_t kPgvectorLists = 100;
    const size_t probes = probes_of(index, family);
    if (family == Family::ivfflat && index::options_of<Options>(index).lists == kAutomatic)
        return std::max(probes, probes * partitioner.lists() / kPgvectorLists);
    return probes * partitioner.tables();
}

lists::Effort measured_effort(const GenerationInfo& generation, double target_recall) {
    if (generation.calibration.is_complete() || target_recall == 1)
        return generation.calibration.effort_for(target_recall);
    return {.reach = generation.assumed_reach, .margin = generation.assumed_margin};
}

}  // namespace braid::ivf
