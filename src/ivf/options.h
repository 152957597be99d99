// Index options and session settings.
#pragma once

#include "core/lists/training.h"
#include "ivf/format.h"

struct local_relopts;

namespace braid::ivf {

void define_options(lists::Family family, local_relopts* options);

lists::Design design_of(Relation index, lists::Family family, uint32_t refinements = 0);

// Each is the session's setting, or else the index's option.
double target_recall_of(Relation index, lists::Family family);
// 0 if neither is set. For lsh it counts for each table.
size_t probes_of(Relation index, lists::Family family);

// How many lists the probes stand for.
size_t lists_to_probe(Relation index, lists::Family family, const lists::Partitioner& partitioner);

// What a search of this generation takes to reach the target.
lists::Effort measured_effort(const GenerationInfo& generation, double target_recall);

}  // namespace braid::ivf
