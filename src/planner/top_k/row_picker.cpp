#include "planner/top_k/row_picker.h"

#include <algorithm>

#include "pg/list.h"

extern "C" {
#include "catalog/pg_am.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "utils/lsyscache.h"
}

namespace braid::planner {
namespace {

// In units of cpu_operator_cost: to start a scan of another index, for each row that it gives, and for each
// value that is looked up in a B-tree.
constexpr double kPickOperators = 300;
constexpr double kPickedRowOperators = 5;
constexpr double kLookupOperators = 40;

bool uses_index(Path* bitmap, const IndexOptInfo* index) {
    if (const auto* scan = BRAID_NODE_IF(IndexPath, bitmap))
        return scan->indexinfo == index;
    const auto* all = BRAID_NODE_IF(BitmapAndPath, bitmap);
    for (Path* part :
         pg::items<Path>(all != nullptr ? all->bitmapquals : castNode(BitmapOrPath, bitmap)->bitmapquals))
        if (uses_index(part, index))
            return true;
    return false;
}

// What a bitmap scan like this path would read; null if there is no such scan.
Path* bitmap_of(Path* path) {
    if (const auto* heap_scan = BRAID_NODE_IF(BitmapHeapPath, path))
        return heap_scan->bitmapqual;
    const auto* scan = BRAID_NODE_IF(IndexPath, path);
    const bool picks = scan != nullptr && scan->indexinfo->amhasgetbitmap && scan->indexorderbys == NIL &&
                       (scan->indexclauses != NIL || scan->indexinfo->indpred != NIL);
    return picks ? path : nullptr;
}

Cost cost_of_picking(double rows) {
    return (kPickOperators + rows * kPickedRowOperators) * cpu_operator_cost;
}

// The cheapest scan of the table, if a second run of it is sure to give the same rows. The planner frees the
// paths that it drops, but for index paths, so the others are made anew.
Path* second_scan_of(PlannerInfo* root, RelOptInfo* table) {
    const RangeTblEntry* entry = root->simple_rte_array[table->relid];
    if (entry->rtekind != RTE_RELATION || entry->inh || entry->tablesample != nullptr ||
        table->fdwroutine != nullptr || root->placeholder_list != NIL)
        return nullptr;
    for (RestrictInfo* condition : pg::items<RestrictInfo>(table->baserestrictinfo))
        if (contain_volatile_functions(pg::as_node(condition->clause)) ||
            contain_subplans(pg::as_node(condition->clause)))
            return nullptr;
    for (Path* path : pg::items<Path>(table->pathlist)) {
        if (path->param_info != nullptr)
            continue;
        if (path->pathtype == T_SeqScan)
            return create_seqscan_path(root, table, nullptr, 0);
        if (const auto* heap_scan = BRAID_NODE_IF(BitmapHeapPath, path))
            return &create_bitmap_heap_path(root, table, heap_scan->bitmapqual, nullptr, 1, 0)->path;
        if (IsA(path, IndexPath))
            return path;
    }
    return nullptr;
}

// Fills in the key, if the scan looks up a column of the partner in a B-tree's first column.
bool match_lookup(const IndexPath& scan, const RelOptInfo& partner, TopKSettings::Join& join) {
    if (scan.indexinfo->relam != BTREE_AM_OID || scan.indexinfo->indpred != NIL)
        return false;
    for (const IndexClause* clause : pg::items<IndexClause>(scan.indexclauses)) {
        const auto* equality = BRAID_NODE_IF(OpExpr, pg::item<RestrictInfo>(clause->indexquals, 0)->clause);
        if (clause->indexcol != 0 || equality == nullptr)
            continue;
        Expr* value = pg::item<Expr>(equality->args, 1);
        if (const auto* relabelled = BRAID_NODE_IF(RelabelType, value))
            value = relabelled->arg;
        join.key = KeyShape::of(*scan.indexinfo, 0, equality->opno, equality->inputcollid, 0);
        join.index = scan.indexinfo->indexoid;
        join.input_column = 0;
        for (Expr* column : pg::items<Expr>(partner.reltarget->exprs)) {
            ++join.input_column;
            if (join.key.strategy == BTEqualStrategyNumber && equal(column, value))
                return true;
        }
    }
    return false;
}

}  // namespace

std::optional<RowPicker> pick_by_bitmap(PlannerInfo* root, const IndexOptInfo* searched) {
    RelOptInfo* table = searched->rel;
    for (Path* path : pg::items<Path>(enable_bitmapscan ? table->pathlist : NIL)) {
        Path* bitmap = path->param_info == nullptr ? bitmap_of(path) : nullptr;
        if (bitmap == nullptr || uses_index(bitmap, searched))
            continue;
        RowPicker picker{&create_bitmap_heap_path(root, table, bitmap, nullptr, 1, 0)->path, 1, 0};
        cost_bitmap_tree_node(bitmap, &picker.cost, &picker.selectivity);
        picker.cost = cost_of_picking(table->tuples * picker.selectivity);
        return picker;
    }
    return std::nullopt;
}

// That the planner may scan the table once for each row of the partner shows that the join needs no other
// rows.
std::optional<RowPicker> pick_by_join(PlannerInfo* root, RelOptInfo* table, RelOptInfo* partner) {
    for (Path* path : pg::items<Path>(enable_bitmapscan ? table->pathlist : NIL)) {
        const auto* scan = BRAID_NODE_IF(IndexPath, bitmap_of(path));
        RowPicker picker{};
        if (scan == nullptr || !bms_equal(PATH_REQ_OUTER(path), partner->relids) ||
            !match_lookup(*scan, *partner, picker.join))
            continue;
        picker.input = second_scan_of(root, partner);
        if (picker.input == nullptr)
            break;
        picker.selectivity = std::min(1.0, partner->rows * path->rows / table->rows);
        picker.cost = picker.input->total_cost + partner->rows * kLookupOperators * cpu_operator_cost +
                      cost_of_picking(table->tuples * picker.selectivity);
        return picker;
    }
    return std::nullopt;
}

}  // namespace braid::planner
