#include "index/table/row_check.h"

#include "pg/page.h"

extern "C" {
#include "access/tableam.h"
}

namespace braid::index {

// The size that the catalog recorded serves until a row lies past it. Another table access method may number
// its rows as it likes.
RowCheck::RowCheck(Relation heap, Relation index)
    : heap_(heap), index_(index), pages_(heap->rd_rel->relpages), most_rows_(MaxHeapTuplesPerPage) {
    if (heap->rd_tableam != GetHeapamTableAmRoutine())
        pages_ = most_rows_ = UINT32_MAX;
}

void RowCheck::check_afresh(ItemPointerData tid) {
    pages_ = pg::page_count(heap_);
    const BlockNumber block = ItemPointerGetBlockNumberNoCheck(&tid);
    if (block >= pages_ || tid.ip_posid - 1U >= most_rows_)
        throw pg::corruption(
            index_, strformat("Row (%u,%u) is in the index, but not in the table.", block, tid.ip_posid));
}

}  // namespace braid::index
