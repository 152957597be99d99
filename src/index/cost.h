// What searches cost, in the planner's units. These functions call the server directly.
#pragma once

#include "index/method.h"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace braid::index {

// Null if the index is not one of ours.
const Method* method_of(const IndexOptInfo& index);

// The query has a LIMIT or a cursor that spares it from reading every row, so it may be approximate.
bool wants_some_rows(const PlannerInfo& root);

// The ordering operator's argument is a text query that is bound to another index. This one would have to
// score every row from the table.
bool is_for_another_index(const IndexOptInfo& index, Expr* argument);

// The processor's share of a search; pages are not counted.
struct SearchCosts {
    double index_rows;
    // To find the first row, with no filter.
    Cost start;
    // To test one entry against the filter columns or against a set of rows, and to score one that passes.
    Cost test;
    Cost lookup;
    Cost score;
    // For each row given.
    Cost row;
    // To rank a row that the filter tree lists; 0 if there is no tree.
    Cost listed_row;
    // The share of the tree that the conditions on the first filter column leave to be read.
    double tree_share = 1;

    static SearchCosts of(const IndexOptInfo& index, const Method& method);
    // To find the first row when a filter keeps this share of the entries.
    Cost filtered_start(double selectivity, bool has_row_set = false) const;
    // To find every entry that passes, and score it.
    Cost sweep(double selectivity, bool has_row_set = false) const;
};

void set_cost_callback(IndexAmRoutine& routine);

}  // namespace braid::index
