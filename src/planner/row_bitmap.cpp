#include "planner/row_bitmap.h"

#include "pg/compat.h"

extern "C" {
#include "executor/executor.h"
}

namespace braid::planner {

void RowBitmap::read(PlanState* input) {
    rows.clear();
    pages.clear();
    auto* bitmap = reinterpret_cast<TIDBitmap*>(MultiExecProcNode(input));
    pg::compat::visit_bitmap(bitmap,
                             [&](BlockNumber page, const OffsetNumber* offsets, int count, bool recheck) {
                                 if (count < 0)
                                     pages.push_back(page);
                                 for (int i = 0; i < count; ++i) {
                                     Row& row = rows.emplace_back();
                                     ItemPointerSet(&row.tid, page, offsets[i]);
                                     row.needs_recheck = recheck;
                                 }
                             });
    tbm_free(bitmap);
}

}  // namespace braid::planner
