// What a search of one of our indexes costs, and which plain scans are refused.
#include "index/cost.h"

#include <algorithm>
#include <cmath>

#include "index/speeds.h"
#include "pg/compat.h"
#include "pg/list.h"

extern "C" {
#include "access/amapi.h"
#include "catalog/partition.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "optimizer/plancat.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace braid::index {
namespace {

// Above any number of the penalties that the enable_ settings add.
constexpr Cost kRefusedCost = 1e30;

// In rough nanoseconds.
struct Speeds {
    double first_entry, test, lookup, score, row, listed_row;
};
constexpr Speeds kGraphSpeeds{200, 8, 35, 80, 3000, kPlacedRowNanoseconds};
constexpr Speeds kListSpeeds{30, 1, 6, 10, 3000, kTableRowNanoseconds};
constexpr Speeds kTextSpeeds{40, 0, 0, 10, 300, 0};

Cost nanosecond() {
    return cpu_operator_cost / 10;
}

bool has_match_clause(const IndexPath& path) {
    for (const IndexClause* clause : pg::items<IndexClause>(path.indexclauses)) {
        const auto* condition = BRAID_NODE_IF(OpExpr, pg::item<RestrictInfo>(clause->indexquals, 0)->clause);
        if (clause->indexcol == 0 && condition != nullptr &&
            !is_comparison(get_op_opfamily_strategy(condition->opno, path.indexinfo->opfamily[0])) &&
            !is_for_another_index(*path.indexinfo, pg::item<Expr>(condition->args, 1)))
            return true;
    }
    return false;
}

// A numeric's code is rounded, and a long text's tells only whether it equals another.
bool lets_false_rows_pass(const IndexOptInfo& index, const IndexClause& clause) {
    const Expr* condition = pg::item<RestrictInfo>(clause.indexquals, 0)->clause;
    if (IsA(condition, NullTest))
        return false;
    const Oid type = index.opcintype[clause.indexcol];
    if (type != TEXTOID)
        return type == NUMERICOID;
    const Oid test = IsA(condition, OpExpr) ? reinterpret_cast<const OpExpr*>(condition)->opno
                                            : reinterpret_cast<const ScalarArrayOpExpr*>(condition)->opno;
    return test != TextEqualOperator ||
           !get_collation_isdeterministic(index.indexcollations[clause.indexcol]);
}

// The rows that the index finds and the policy then hides would be counted by EXPLAIN ANALYZE, and by any
// cheap condition that the server tests first. TopK allows neither.
bool leaves_a_policy_to_test(const PlannerInfo& root, const IndexPath& path) {
    for (RestrictInfo* condition : pg::items<RestrictInfo>(path.indexinfo->indrestrictinfo))
        if (condition->security_level < root.qual_security_level && !condition->pseudoconstant &&
            !is_redundant_with_indexclauses(condition, path.indexclauses))
            return true;
    for (const IndexClause* clause : pg::items<IndexClause>(path.indexclauses))
        if (clause->rinfo->security_level < root.qual_security_level &&
            lets_false_rows_pass(*path.indexinfo, *clause))
            return true;
    return false;
}

bool is_served(const Method& method, const PlannerInfo& root, const IndexPath& path) {
    if (leaves_a_policy_to_test(root, path))
        return false;
    if (path.indexorderbys == NIL)
        return has_match_clause(path);
    Expr* argument = pg::item<Expr>(pg::item<OpExpr>(path.indexorderbys, 0)->args, 1);
    // A query that wants every row is owed all of them in exact order, which a sort gives sooner.
    return list_length(path.indexorderbys) == 1 && linitial_int(path.indexorderbycols) == 0 &&
           (!method.traits().is_approximate || wants_some_rows(root)) &&
           !expression_returns_set(pg::as_node(argument)) && !is_for_another_index(*path.indexinfo, argument);
}

void estimate_cost(PlannerInfo* root, IndexPath* path, double, Cost* startup_cost, Cost* total_cost,
                   Selectivity* selectivity, double* correlation, double* pages) {
    const IndexOptInfo& index = *path->indexinfo;
    const Method& method = *method_of(index);

    List* conditions =
        add_predicate_to_index_quals(path->indexinfo, get_quals_from_indexclauses(path->indexclauses));
    *selectivity =
        clauselist_selectivity(root, conditions, static_cast<int>(index.rel->relid), JOIN_INNER, nullptr);
    *correlation = 0;
    *pages = index.pages * *selectivity;
    if (!is_served(method, *root, *path)) {
        *startup_cost = *total_cost = kRefusedCost;
        BRAID_DISABLE_PATH(&path->path);
        return;
    }
    const SearchCosts costs = SearchCosts::of(index, method);
    const double rows = index.rel->tuples * *selectivity;
    const bool is_ordered = path->indexorderbys != NIL;
    *startup_cost = costs.filtered_start(rows / costs.index_rows);
    *total_cost = *startup_cost + rows * (is_ordered ? costs.row : cpu_index_tuple_cost);
}

get_relation_info_hook_type previous_hook = nullptr;

// A bitmap scan cannot be refused by its cost, if the user has disabled the other plans.
void forbid_bitmaps_under_policies(PlannerInfo* root, Oid table, bool is_parent, RelOptInfo* rel) {
    if (previous_hook != nullptr)
        previous_hook(root, table, is_parent, rel);
    if (root->qual_security_level == 0)
        return;
    for (IndexOptInfo* index : pg::items<IndexOptInfo>(rel->indexlist))
        if (method_of(*index) != nullptr)
            index->amhasgetbitmap = false;
}

const pg::OnLoad install([] {
    previous_hook = std::exchange(get_relation_info_hook, forbid_bitmaps_under_policies);
});

}  // namespace

const Method* method_of(const IndexOptInfo& index) {
    if (!index.amcanorderbyop || index.hypothetical)
        return nullptr;
    Relation relation = index_open(index.indexoid, NoLock);
    const Method* method = method_of(relation);
    index_close(relation, NoLock);
    return method;
}

bool wants_some_rows(const PlannerInfo& root) {
    const Query& query = *root.parse;
    if (root.tuple_fraction <= 0 || query.hasAggs || query.groupClause != NIL)
        return false;
    // A window or DISTINCT may want an order that a sort above it then changes, having read every row.
    return root.sort_pathkeys == NIL || root.query_pathkeys == NIL ||
           linitial(root.sort_pathkeys) == linitial(root.query_pathkeys);
}

bool is_for_another_index(const IndexOptInfo& index, Expr* argument) {
    const auto* binding = BRAID_NODE_IF(FuncExpr, argument);
    const auto* named = binding != nullptr && list_length(binding->args) > 1
                            ? BRAID_NODE_IF(Const, lsecond(binding->args))
                            : nullptr;
    if (named == nullptr || named->consttype != REGCLASSOID ||
        DatumGetObjectId(named->constvalue) == index.indexoid)
        return false;
    for (const IndexOptInfo* other : pg::items<IndexOptInfo>(index.rel->indexlist))
        if (other != &index && other->relam == index.relam &&
            (other->indexoid == DatumGetObjectId(named->constvalue) ||
             list_member_oid(get_partition_ancestors(other->indexoid), DatumGetObjectId(named->constvalue))))
            return true;
    return false;
}

SearchCosts SearchCosts::of(const IndexOptInfo& index, const Method& method) {
    const double rows = std::max(1.0, index.tuples);
    const Method::Traits traits = method.traits();
    const Speeds& speeds = !traits.is_approximate ? kTextSpeeds
                           : traits.is_scattered  ? kGraphSpeeds
                                                  : kListSpeeds;
    const Cost unit = nanosecond();
    return {rows,
            std::min(rows, method.entries_read_first(rows)) * speeds.first_entry * unit,
            speeds.test * unit,
            speeds.lookup * unit,
            speeds.score * unit,
            speeds.row * unit,
            index.nkeycolumns > 1 ? speeds.listed_row * unit : 0};
}

Cost SearchCosts::sweep(double selectivity, bool has_row_set) const {
    const Cost by_pages = (has_row_set ? lookup : test) + selectivity * score;
    const Cost by_tree =
        tree_share * (kTreeTestNanoseconds + (has_row_set ? kTreeLookupNanoseconds : 0)) * nanosecond() +
        selectivity * listed_row;
    return index_rows * (listed_row > 0 ? std::min(by_pages, by_tree) : by_pages);
}

// A vector method searches more widely, or sweeps its entries if that is cheaper.
Cost SearchCosts::filtered_start(double selectivity, bool has_row_set) const {
    if (test == 0)
        return start;
    const double share = std::clamp(selectivity, 1 / index_rows, 1.0);
    return std::min(start / std::sqrt(share) + (10 / share - 10) * row / 3, sweep(share, has_row_set));
}

void set_cost_callback(IndexAmRoutine& routine) {
    routine.amcostestimate = estimate_cost;
}

}  // namespace braid::index
