// Tying a query to its bm25 index.
//
// While a statement is planned, a support function finds the index of each operand (bind_operand.cpp) and
// rewrites the call (bind_support.cpp). `body <@> 'words'` becomes `body <@> bm25_bind(...)`, which takes
// the statistics when the statement runs (bind.cpp). Matching and highlighting need only the analyzer, so
// their queries are bound at once.
#pragma once

#include "types/text/bm25query.h"

struct Node;
struct PlannerInfo;

namespace braid::planner {

// The table that an operand of `<@>` or `@@@` comes from, through joins, views and subqueries.
struct Operand {
    Oid table = InvalidOid;      // if all of its columns come from one
    Oid role = InvalidOid;       // whose rights apply to the table: a view's owner, or else the current user
    Node* expression = nullptr;  // as an index of the table would have it
    bool has_children = true;    // false after ONLY
};

Operand trace_operand(PlannerInfo* root, Node* operand);
// The valid bm25 indexes on exactly this operand.
std::vector<Oid> indexes_on(const Operand& operand);
// The one that short forms use, or InvalidOid. If the choice would matter, that or an error.
Oid index_for(const Operand& operand, bool must_choose = true);
// Shows the CREATE INDEX to run, if there is one.
Error no_index_error(const Operand& operand);

// The table's own index of this name, or InvalidOid.
Oid own_index(Oid table, std::string_view name);

// How a bm25 index, which may be partitioned, analyzes and scores. It has no statistics. Checks no rights.
types::Bm25Query::Binding binding_of(Oid index);

// What a bm25 index is made from, in the columns of one table.
struct IndexedValue {
    Node* expression;
    List* predicate;
    bool is_array;

    static IndexedValue of(Relation index);
    // The same for a table that inherits from `parent`.
    IndexedValue in_child(Relation parent, Relation child) const;
};

// The column as an expression, with its table as the first of the query. It calls the server directly.
Node* column_of(Oid table, AttrNumber column);

using RowCallback = FunctionRef<void(const Datum* values, const bool* nulls)>;

// The rows of a table that its policies show to a role.
struct VisibleTable {
    Relation heap;
    bool has_children;
    Oid role;

    // The server plans and runs the query, which may change both lists.
    void select(List* columns, List* predicate, RowCallback take) const;
};

// Both analyze the table's texts. The second reads one table's own rows, with no check of rights.
text::Statistics count_visible_rows(const VisibleTable& table, const IndexedValue& value,
                                    const types::Bm25Query& query);
text::Statistics count_own_rows(Relation heap, const IndexedValue& value, const types::Bm25Query& query);

}  // namespace braid::planner
