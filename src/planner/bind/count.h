// Statistics that no index can give, counted from the table itself. `role` is the one whose rights apply.
#pragma once

#include "planner/bind/text_index.h"

namespace braid::planner {

using RowCallback = FunctionRef<void(const Datum* values, const bool* nulls)>;

// The rows that belong in an index, and that its table's policies show to a role. The index cannot tell which
// those are, so the server runs a query on the table, and applies the policies as it would to the user's own.
struct VisibleTable {
    const TextIndex& opened;
    bool has_children;
    Oid role;

    // Planning may change the columns. What `take` allocates in the current memory context is freed after it.
    void select(List* columns, RowCallback take) const;
};

text::Statistics count_visible_rows(const VisibleTable& table, const types::Bm25Query& query);

// For a table that inherits from the index's, and has no such index itself. Checks no rights.
text::Statistics count_child_rows(const TextIndex& opened, Relation child, Oid role,
                                  const types::Bm25Query& query);

}  // namespace braid::planner
