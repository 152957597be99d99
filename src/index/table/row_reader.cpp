#include "index/table/row_reader.h"

#include "pg/memory.h"

extern "C" {
#include "access/tableam.h"
#include "executor/executor.h"
}

namespace braid::index {

RowReader::RowReader(Relation heap, Relation index, Snapshot snapshot)
    : column_(index->rd_index->indkey.values[0]), check_(heap, index), toast_(heap) {
    pg::call([&] {
        fetcher_.emplace(heap, snapshot);
        slot_ = table_slot_create(heap, nullptr);
        next_slot_ = table_slot_create(heap, nullptr);
        row_memory_ = pg::new_context(CurrentMemoryContext, "pg_braid row");
        if (column_ != InvalidAttrNumber)
            return;
        executor_ = CreateExecutorState();
        expression_ = guard_.prepare(heap, index, executor_);
        GetPerTupleExprContext(executor_)->ecxt_scantuple = slot_;
    });
}

void RowReader::close() {
    pg::call([&] {
        toast_.close();
        ExecDropSingleTupleTableSlot(slot_);
        ExecDropSingleTupleTableSlot(next_slot_);
        fetcher_->close();
        MemoryContextDelete(row_memory_);
        if (executor_ != nullptr)
            FreeExecutorState(executor_);
    });
}

// 0 unless that is worth the fetch.
Datum RowReader::value_after(Datum value, std::span<const ItemPointerData> coming) {
    if (coming.empty() || expression_ != nullptr || !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)) ||
        !fetcher_->fetch(coming.front(), next_slot_))
        return 0;
    bool is_null = false;
    const Datum next = slot_getattr(next_slot_, column_, &is_null);
    return is_null ? 0 : next;
}

RowReader::Found RowReader::read(ItemPointerData tid, FunctionRef<void(Datum)> use,
                                 std::span<const ItemPointerData> coming) {
    check_(tid, coming);
    return pg::call([&] {
        for (const ItemPointerData next : coming)
            fetcher_->expect_page(next);
        if (!coming.empty())
            fetcher_->expect_row(coming.front(), BLCKSZ);
        if (!fetcher_->fetch(tid, slot_))
            return Found::no_row;
        MemoryContext caller_memory = MemoryContextSwitchTo(row_memory_);
        bool is_null = false;
        const Datum value = expression_ == nullptr
                                ? slot_getattr(slot_, column_, &is_null)
                                : guard_.evaluate(expression_, GetPerTupleExprContext(executor_), &is_null);
        if (!is_null)
            use(toast_.detoast(value, value_after(value, coming)));
        MemoryContextSwitchTo(caller_memory);
        MemoryContextReset(row_memory_);
        return is_null ? Found::null : Found::value;
    });
}

}  // namespace braid::index
