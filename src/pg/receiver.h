// The rows of a query that we run.
#pragma once

#include <span>

#include "pg/memory.h"

extern "C" {
#include "tcop/dest.h"
}

namespace braid::pg {

// SQL text names its tables and columns, and a name can pass to another object at any time, even while the
// first is locked. So no result is read before this has passed. A domain counts as its base type.
void check_column_types(TupleDesc columns, std::span<const Oid> types);

// Hands rows to a callback as the executor makes them. What the callback allocates in the current memory
// context is freed after each.
class RowReceiver {
public:
    // With no types, the columns are not checked.
    RowReceiver(std::span<const Oid> types, FunctionRef<void(TupleTableSlot*)> take);

    DestReceiver* destination() { return &callbacks_; }

private:
    static RowReceiver& of(DestReceiver* callbacks) { return *reinterpret_cast<RowReceiver*>(callbacks); }

    DestReceiver callbacks_;
    std::span<const Oid> types_;
    FunctionRef<void(TupleTableSlot*)> take_;
    ScratchContext row_memory_;
};

}  // namespace braid::pg
