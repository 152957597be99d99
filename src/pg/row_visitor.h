#pragma once

#include "pg/memory.h"

namespace braid::pg {

// What `visit` allocates in the current memory context is freed after each row.
using TableRowCallback = FunctionRef<void(ItemPointerData tid, const Datum* values, const bool* nulls)>;

// Give table_index_build_scan and its like `&RowVisitor::callback`, and this as its state.
class RowVisitor {
public:
    explicit RowVisitor(TableRowCallback visit) : visit_(visit) {}

    static void callback(Relation, ItemPointer tid, Datum* values, bool* nulls, bool, void* state) {
        auto& self = *static_cast<RowVisitor*>(state);
        fence([&] {
            {
                const InContext in_row(self.row_memory_.get());
                self.visit_(*tid, values, nulls);
            }
            self.row_memory_.reset();
        });
    }

private:
    TableRowCallback visit_;
    ScratchContext row_memory_;
};

}  // namespace braid::pg
