// What a plain scan of one of our indexes costs, and which scans are refused.
#include "index/cost.h"

#include <algorithm>

#include "index/method.h"
#include "pg/compat.h"

extern "C" {
#include "access/amapi.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/selfuncs.h"
}

namespace braid::index {
namespace {

// Above any number of the penalties that the enable_ settings add.
constexpr Cost kRefusedCost = 1e30;

bool has_match_clause(const IndexPath& path) {
    for (int i = 0; i < list_length(path.indexclauses); ++i) {
        const auto* clause = static_cast<const IndexClause*>(list_nth(path.indexclauses, i));
        const Expr* condition = static_cast<const RestrictInfo*>(linitial(clause->indexquals))->clause;
        if (clause->indexcol == 0 && IsA(condition, OpExpr) &&
            !is_comparison(get_op_opfamily_strategy(reinterpret_cast<const OpExpr*>(condition)->opno,
                                                    path.indexinfo->opfamily[0])))
            return true;
    }
    return false;
}

bool is_served(const Method& method, const PlannerInfo& root, const IndexPath& path) {
    if (path.indexorderbys == NIL)
        return has_match_clause(path);
    // A query that wants every row is owed all of them in exact order, which a sort gives sooner.
    return list_length(path.indexorderbys) == 1 && linitial_int(path.indexorderbycols) == 0 &&
           (!method.traits().is_approximate || root.tuple_fraction > 0);
}

void estimate_cost(PlannerInfo* root, IndexPath* path, double, Cost* startup_cost, Cost* total_cost,
                   Selectivity* selectivity, double* correlation, double* pages) {
    const IndexOptInfo& index = *path->indexinfo;
    Relation relation = index_open(index.indexoid, NoLock);
    const Method& method = *method_of(relation);
    index_close(relation, NoLock);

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
    *startup_cost = std::min(index.tuples, method.entries_read_first(index.tuples)) * cpu_operator_cost;
    *total_cost = *startup_cost + index.rel->tuples * *selectivity * cpu_index_tuple_cost;
}

}  // namespace

void set_cost_callback(IndexAmRoutine& routine) {
    routine.amcostestimate = estimate_cost;
}

}  // namespace braid::index
