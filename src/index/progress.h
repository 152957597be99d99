// What a build shows in pg_stat_progress_create_index. Calls from parallel workers do nothing.
#pragma once

#include <cstdint>

namespace braid::index {

// The server has phase 1, "initializing".
enum class Phase { sampling = 2, training, scanning, partitioning, linking, merging, writing, measuring };

// Shows the phase, with none of `total_rows` done.
void report_phase(Phase phase, double total_rows = 0);
void report_rows_done(double rows);

const char* phase_name(int64_t phase);

}  // namespace braid::index
