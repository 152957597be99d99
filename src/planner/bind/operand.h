// Finds the column or expression that a text query is applied to, and its bm25 indexes.
#pragma once

#include <vector>

#include "pg/fence.h"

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

}  // namespace braid::planner
