#include "planner/row_bitmap.h"

#include "pg/compat.h"

extern "C" {
#include "executor/executor.h"
}

namespace braid::planner {
namespace {

// In the list, and in the set that a search within it makes.
constexpr size_t kBytesPerRow = 32;

TIDBitmap* look_up_partners(PlanState* partners, const TopKSettings::Join& join) {
    TIDBitmap* bitmap = tbm_create(work_mem * 1024L, nullptr);
    Relation index = index_open(join.index, AccessShareLock);
    IndexScanDesc scan = pg::compat::begin_bitmap_scan(index, partners->state->es_snapshot, 1);
    ScanKeyData key;
    join.key.initialize(key);
    for (TupleTableSlot* row = ExecProcNode(partners); !TupIsNull(row); row = ExecProcNode(partners)) {
        bool is_null = false;
        key.sk_argument = slot_getattr(row, join.input_column, &is_null);
        if (is_null)
            continue;
        index_rescan(scan, &key, 1, nullptr, 0);
        index_getbitmap(scan, bitmap);
    }
    index_endscan(scan);
    index_close(index, NoLock);
    return bitmap;
}

}  // namespace

void RowBitmap::read(PlanState* input, const TopKSettings::Join& join) {
    TIDBitmap* bitmap = OidIsValid(join.index) ? look_up_partners(input, join)
                                               : reinterpret_cast<TIDBitmap*>(MultiExecProcNode(input));
    const size_t most_rows = get_hash_memory_limit() / kBytesPerRow;
    pg::compat::visit_bitmap(bitmap,
                             [&](BlockNumber page, const OffsetNumber* offsets, int count, bool recheck) {
                                 if (count < 0 || rows.size() >= most_rows)
                                     return pages.push_back(page);
                                 for (int i = 0; i < count; ++i) {
                                     Row& row = rows.emplace_back();
                                     ItemPointerSet(&row.tid, page, offsets[i]);
                                     row.needs_recheck = recheck;
                                 }
                             });
    tbm_free(bitmap);
}

}  // namespace braid::planner
