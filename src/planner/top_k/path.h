#pragma once

#include "planner/top_k/distance.h"
#include "planner/top_k/row_picker.h"

namespace braid::planner {

// What the path hands on to its plan. It lives in the planner's memory.
struct TopKPath {
    CustomPath custom;
    TopKSettings settings;
    Distance distance;
    IndexOptInfo* index;
    std::optional<RowPicker> picker;
    // Packed key shapes.
    List* keys;
    // The RestrictInfos that need no test once the index has given a row.
    List* served;
    List* lists[static_cast<int>(TopKList::count)];

    List*& list(TopKList which) { return lists[static_cast<int>(which)]; }
    void add(TopKList which, void* expression) { list(which) = lappend(list(which), expression); }
    void add_key(const KeyShape& shape, Expr* argument) {
        keys = lappend(keys, TopKPlan::pack(&shape, sizeof shape));
        add(TopKList::arguments, argument);
    }
};

// The server's PlanCustomPath callback, for a TopKPath.
Plan* make_top_k_plan(PlannerInfo* root, RelOptInfo* rel, CustomPath* custom, List* targets, List* conditions,
                      List* inputs);

}  // namespace braid::planner
