// Recognises an index's distance in the forms that people write. These functions call the server directly.
#pragma once

#include <optional>

#include "pg/server.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace braid::planner {

// An expression that gives what one of the index's ordering operators does, for its first column.
struct Distance {
    Expr* expression;
    Expr* operand;
    Expr* argument;
    Oid ordering_operator;
    Oid collation;
    // The expression is the operator's value with the other sign.
    bool is_negated;
};

// An expression that only rises or only falls with a distance, and is NULL or NaN just when that is.
struct Trend {
    Distance distance;
    bool rises;
};

// Sees through a change of sign, and through arithmetic with a constant.
std::optional<Trend> match_trend(IndexOptInfo* index, Expr* expression);

// The distance on which the condition is an upper bound: no farther row passes, unless its distance is NaN.
std::optional<Distance> match_radius(const PlannerInfo& root, IndexOptInfo* index, Expr* condition);

// It has one value for a whole scan of the index's table.
bool is_fixed_for_scan(Expr* expression);

}  // namespace braid::planner
