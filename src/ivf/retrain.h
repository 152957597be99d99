// Replacing a generation that no longer fits the rows, in steps that each leave a valid index.
#pragma once

#include "core/lists/training.h"
#include "ivf/chain.h"
#include "pg/job_lock.h"

namespace braid::ivf {

// Its lock lets one backend at a time retrain or vacuum, and stops neither searches nor inserts.
enum class Job { maintenance = 1 };

// The share of the rows that came after the training and do not fit it.
double drift_of(const RowCounts& counts);

// Whether retraining is due or under way.
bool needs_retraining(const Meta& meta);

// Takes one step, unless another backend is maintaining the index.
void retrain_a_little(lists::Family family, const Writer& writer);
void retrain_fully(lists::Family family, const Writer& writer);

// Whether the page, which is in use, belongs to nothing that the metapage names. Hold the maintenance lock.
bool is_orphan(const Meta& meta, const pg::PageView& page);

}  // namespace braid::ivf
