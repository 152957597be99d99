// Binding when a statement runs: rights, and statistics that hold for the whole statement.
#pragma once

#include "pg/fence.h"

namespace braid::planner {

// What a query is to be bound to, and with whose rights.
struct Target {
    Oid index;
    Oid role;
    bool has_children = true;
};

// Binds a bm25query for a call of an SQL function, unless it is bound already. `is_in_plan` says that the
// call does not outlive one run of one plan.
Datum bind_query(FunctionCallInfo fcinfo, Datum query, Target target, bool is_in_plan);

// The type modifier of the last argument of each bm25_bind call that the planner makes. Some servers let a
// user write a NULL of type internal, but none lets one give it a modifier.
inline constexpr int32 kPlannerMark = 1;

}  // namespace braid::planner
