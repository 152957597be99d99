#include "planner/top_k/row_bitmap.h"

#include <algorithm>

#include "pg/compat.h"
#include "pg/tid.h"

extern "C" {
#include "access/relscan.h"
#include "executor/executor.h"
}

namespace braid::planner {
namespace {

// Each takes about 32 bytes: in the list, and in the set that a search within it makes.
size_t most_rows() {
    return get_hash_memory_limit() / 32;
}

uint64_t number_of(const RowBitmap::Row& row) {
    return pg::tid_number(row.tid);
}

}  // namespace

void RowBitmap::read(PlanState* input, Relation table, const TopKSettings::Join& join) {
    if (OidIsValid(join.index))
        look_up_partners(input, table, join);
    else
        take(reinterpret_cast<TIDBitmap*>(MultiExecProcNode(input)));
}

// A list is quicker to make than the server's bitmap, which takes over only if the list outgrows its memory.
void RowBitmap::look_up_partners(PlanState* partners, Relation table, const TopKSettings::Join& join) {
    const size_t limit = most_rows();
    TIDBitmap* overflow = nullptr;
    const auto move_to_bitmap = [&] {
        for (Row& row : rows)
            tbm_add_tuples(overflow, &row.tid, 1, false);
        rows.clear();
    };
    Relation index = index_open(join.index, AccessShareLock);
    IndexScanDesc scan = pg::compat::begin_index_scan(table, index, partners->state->es_snapshot, 1, 0);
    ScanKeyData key;
    join.key.initialize(key);
    for (TupleTableSlot* row = ExecProcNode(partners); !TupIsNull(row); row = ExecProcNode(partners)) {
        bool is_null = false;
        key.sk_argument = slot_getattr(row, join.input_column, &is_null);
        if (is_null)
            continue;
        index_rescan(scan, &key, 1, nullptr, 0);
        while (const ItemPointerData* tid = index_getnext_tid(scan, ForwardScanDirection)) {
            rows.push_back({*tid, false});
            if (rows.size() < limit)
                continue;
            if (overflow == nullptr)
                overflow = tbm_create(work_mem * 1024L, nullptr);
            move_to_bitmap();
        }
    }
    index_endscan(scan);
    index_close(index, NoLock);
    if (overflow != nullptr) {
        move_to_bitmap();
        return take(overflow);
    }
    // Each value's rows come in order, which suits a merge sort. Partners may repeat a value.
    std::ranges::stable_sort(rows, {}, [](const Row& row) { return number_of(row); });
    rows.erase(std::ranges::unique(rows, {}, number_of).begin(), rows.end());
}

void RowBitmap::take(TIDBitmap* bitmap) {
    const size_t limit = most_rows();
    pg::compat::visit_bitmap(bitmap,
                             [&](BlockNumber page, const OffsetNumber* offsets, int count, bool recheck) {
                                 if (count < 0 || rows.size() >= limit)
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
