// Turns the path that the planner chose into a plan. It calls the server directly.
#include "planner/top_k/plan.h"

#include <algorithm>

#include "planner/top_k/path.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/restrictinfo.h"
#include "optimizer/tlist.h"
}

namespace braid::planner {
namespace {

// The server lets a cheap, leakproof condition go before a policy. One such as `id > f()` would have the
// user's function called for each hidden row that the index finds, and so tell how many hold a word.
List* policies_first(List* conditions) {
    List* sorted = list_copy(conditions);
    std::ranges::stable_sort(std::span(list_head(sorted), list_length(sorted)), {}, [](const ListCell& cell) {
        return static_cast<const RestrictInfo*>(cell.ptr_value)->security_level;
    });
    return sorted;
}

List* make_scan_columns(RelOptInfo* rel, TopKPath& path) {
    List* sources = list_make3(rel->reltarget->exprs, path.list(TopKList::conditions), path.distance.operand);
    List* columns = add_to_flat_tlist(NIL, pull_var_clause(pg::as_node(sources), PVC_RECURSE_PLACEHOLDERS));
    const auto position = static_cast<AttrNumber>(list_length(columns) + 1);
    return lappend(columns, makeTargetEntry(path.distance.expression, position, nullptr, false));
}

}  // namespace

Plan* make_top_k_plan(PlannerInfo* root, RelOptInfo* rel, CustomPath* custom, List* targets, List* conditions,
                      List* inputs) {
    TopKPath path = *reinterpret_cast<TopKPath*>(custom);
    if (path.settings.is_under_policy)
        conditions = policies_first(conditions);
    CustomScan* plan = makeNode(CustomScan);
    plan->scan.scanrelid = rel->relid;
    plan->scan.plan.targetlist = targets;
    plan->scan.plan.qual = extract_actual_clauses(list_difference_ptr(conditions, path.served), false);
    plan->flags = custom->flags;
    plan->methods = &kTopKScanMethods;

    if (OidIsValid(path.settings.join.index)) {
        plan->custom_plans = inputs;
    } else if (inputs != NIL) {
        // The node reads the table itself, so it keeps only what makes the bitmap.
        Plan* heap_scan = pg::item<Plan>(inputs, 0);
        while (!IsA(heap_scan, BitmapHeapScan))
            heap_scan = heap_scan->lefttree;
        plan->custom_plans = list_make1(heap_scan->lefttree);
        path.settings.bitmap_decides = heap_scan->qual == NIL;
    }
    if (root->join_rel_list != NIL) {
        const double joined_rows = static_cast<RelOptInfo*>(llast(root->join_rel_list))->rows;
        path.settings.join_selectivity = std::min(1.0, joined_rows / rel->rows);
    }

    path.list(TopKList::conditions) = extract_actual_clauses(conditions, false);
    plan->custom_scan_tlist = make_scan_columns(rel, path);
    for (List* list : path.lists)
        plan->custom_exprs = lappend(plan->custom_exprs, list);
    plan->custom_private = lcons(TopKPlan::pack(&path.settings, sizeof path.settings), list_copy(path.keys));
    return &plan->scan.plan;
}

Const* TopKPlan::pack(const void* data, size_t size) {
    auto* bytes = static_cast<bytea*>(palloc(VARHDRSZ + size));
    SET_VARSIZE(bytes, VARHDRSZ + size);
    std::memcpy(VARDATA(bytes), data, size);
    return makeConst(BYTEAOID, -1, InvalidOid, -1, PointerGetDatum(bytes), false, false);
}

}  // namespace braid::planner
