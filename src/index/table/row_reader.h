#pragma once

#include <optional>
#include <span>

#include "index/table/expression_guard.h"
#include "index/table/row_check.h"
#include "pg/fence.h"
#include "pg/toast.h"

extern "C" {
#include "utils/snapshot.h"
}

struct EState;
struct ExprState;
struct TupleTableSlot;

namespace braid::index {

// Reads the value of an index's first column from the table. Hold no buffer lock while using it.
// It belongs to the memory context that was current when it was made, and must be closed, except after an
// error.
class RowReader {
public:
    enum class Found { no_row, null, value };

    RowReader(Relation heap, Relation index, Snapshot snapshot);
    void close();

    // If the snapshot sees the row and its value is not NULL, calls `use` with that value, detoasted but
    // perhaps with a short header. What `use` allocates in the current memory context is freed after.
    // `use` may call the server directly, if it holds no object with a destructor.
    // `coming` are the rows that will probably be read next, the likeliest first.
    Found read(ItemPointerData tid, FunctionRef<void(Datum)> use,
               std::span<const ItemPointerData> coming = {});

private:
    Datum value_after(Datum value, std::span<const ItemPointerData> coming);

    AttrNumber column_;
    RowCheck check_;
    pg::ToastReader toast_;
    std::optional<pg::RowFetcher> fetcher_;
    TupleTableSlot* slot_ = nullptr;
    TupleTableSlot* next_slot_ = nullptr;
    MemoryContext row_memory_ = nullptr;
    // For an index on an expression.
    EState* executor_ = nullptr;
    ExprState* expression_ = nullptr;
    ExpressionGuard guard_;
};

}  // namespace braid::index
