#include "index/progress.h"

#include <array>

#include "pg/server.h"

extern "C" {
#include "access/parallel.h"
#include "commands/progress.h"
#include "utils/backend_progress.h"
}

namespace braid::index {

void report_phase(Phase phase, double total_rows) {
    const std::array<int, 3> fields{PROGRESS_CREATEIDX_SUBPHASE, PROGRESS_CREATEIDX_TUPLES_TOTAL,
                                    PROGRESS_CREATEIDX_TUPLES_DONE};
    const std::array<int64, 3> values{static_cast<int64>(phase), static_cast<int64>(total_rows), 0};
    if (!IsParallelWorker())
        pgstat_progress_update_multi_param(fields.size(), fields.data(), values.data());
}

void report_rows_done(double rows) {
    if (!IsParallelWorker())
        pgstat_progress_update_param(PROGRESS_CREATEIDX_TUPLES_DONE, static_cast<int64>(rows));
}

const char* phase_name(int64_t phase) {
    static constexpr std::array kNames{"initializing",   "sampling rows", "training",
                                       "scanning table", "partitioning",  "linking neighbors",
                                       "merging",        "writing pages", "measuring recall"};
    return phase >= 1 && phase <= std::ssize(kNames) ? kNames[phase - 1] : nullptr;
}

}  // namespace braid::index
