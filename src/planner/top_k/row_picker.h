// Narrows a table's rows by its other indexes, for a TopK node. These functions call the server directly.
#pragma once

#include <optional>

#include "planner/top_k/plan.h"

namespace braid::planner {

// Either a bitmap scan on the table's own conditions, or else a scan of a table that it is joined to, whose
// values are looked up in a B-tree. Rows that the second leaves out would find no partner in the join.
struct RowPicker {
    Path* input;
    // The share of the table's rows that it picks, and what that takes of the processor.
    Selectivity selectivity;
    Cost cost;
    // For a join: the B-tree, the key of its first column, and the input's column.
    TopKSettings::Join join{};
};

// The cheapest bitmap that the planner has found, unless it reads `searched`.
std::optional<RowPicker> pick_by_bitmap(PlannerInfo* root, const IndexOptInfo* searched);
// Both tables must have their paths.
std::optional<RowPicker> pick_by_join(PlannerInfo* root, RelOptInfo* table, RelOptInfo* partner);

}  // namespace braid::planner
