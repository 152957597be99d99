// Offers the planner a TopK node for each of our indexes that can serve the query's order or radius.
// Nothing here has a destructor or throws, so the server is called directly.
#include "planner/top_k/path.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <new>

#include "core/vector/metric.h"
#include "pg/compat.h"

extern "C" {
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
}

namespace braid::planner {
namespace {

constexpr Cost kNever = std::numeric_limits<Cost>::max();

// In units of cpu_operator_cost, each of which stands for about 10 ns.
constexpr double kFetchOperators = 12;
constexpr double kTableRowOperators = 10;

// What a cursor, or a LIMIT that is a parameter, is taken to want.
constexpr double kAssumedRows = 10;

bool is_enabled = true;
set_rel_pathlist_hook_type previous_hook = nullptr;

Cost cost_per_row(PlannerInfo* root, void* expression) {
    QualCost cost;
    cost_qual_eval_node(&cost, pg::as_node(expression), root);
    return cost.per_tuple;
}

bool is_joined(const PlannerInfo& root) {
    return bms_membership(root.all_baserels) == BMS_MULTIPLE;
}

bool is_planned_table(const RelOptInfo* rel) {
    return rel != nullptr && rel->reloptkind == RELOPT_BASEREL && rel->cheapest_total_path != nullptr;
}

bool picks_fewer(const std::optional<RowPicker>& picker, const std::optional<RowPicker>& other) {
    return picker && (!other || picker->selectivity < other->selectivity);
}

// The node does all that they do. The server costs their fetches from the table too low to compare.
void drop_plain_ordered_scans(const IndexOptInfo* index) {
    List* kept = NIL;
    for (Path* path : pg::items<Path>(index->rel->pathlist)) {
        const auto* scan = BRAID_NODE_IF(IndexPath, path);
        if (scan == nullptr || scan->indexinfo != index || scan->indexorderbys == NIL ||
            path->param_info != nullptr)
            kept = lappend(kept, path);
    }
    index->rel->pathlist = kept;
}

const CustomPathMethods kPathMethods = {kTopKName, make_top_k_plan, nullptr};

class PathMaker {
public:
    PathMaker(PlannerInfo* root, IndexOptInfo* index, const index::Method& method,
              const std::optional<RowPicker>& picker = std::nullopt)
        : root_(root), rel_(index->rel), index_(index), method_(method) {
        path_.index = index;
        path_.picker = picker;
    }

    void offer() {
        const bool is_ordered = match_order();
        if ((!is_ordered && !match_any_radius()) ||
            index::is_for_another_index(*index_, path_.distance.argument))
            return;
        const Distance& distance = path_.distance;
        const KeyShape order =
            KeyShape::of(*index_, 0, distance.ordering_operator, distance.collation, SK_ORDER_BY);
        path_.add_key(order, distance.argument);
        path_.add(TopKList::operand, distance.operand);
        sort_conditions();

        settings_.index = index_->indexoid;
        settings_.is_approximate = method_.traits().is_approximate;
        settings_.is_exact = !is_ordered || !index::wants_some_rows(*root_);
        settings_.has_not_numbers =
            settings_.is_approximate && order.strategy == static_cast<int>(Metric::cosine);
        settings_.is_under_policy = root_->qual_security_level > 0;
        settings_.has_every_value = !settings_.is_under_policy && index_->indpred == NIL;
        settings_.is_negated = distance.is_negated;
        // With every row wanted, a sort gives them sooner.
        if (settings_.is_exact && settings_.is_approximate && path_.list(TopKList::radius) == NIL)
            return;
        count_wanted_rows();
        // A change of strategy tests rows again, which a volatile condition would notice.
        settings_.may_change_strategy = !contain_volatile_functions(pg::as_node(rel_->baserestrictinfo));
        if (settings_.may_change_strategy)
            add_picker();
        else
            path_.picker.reset();
        set_run_time_costs();
        set_path_costs();
        add_to_rel();
    }

private:
    // Only the first key is served; an incremental sort sees to the others.
    bool match_order() {
        if (root_->query_pathkeys == NIL)
            return false;
        auto* key = pg::item<PathKey>(root_->query_pathkeys, 0);
        if (key->pk_eclass->ec_has_volatile)
            return false;
        const EquivalenceMember* member =
            find_computable_ec_member(root_, key->pk_eclass, rel_->reltarget->exprs, rel_->relids, false);
        const std::optional<Trend> trend =
            member != nullptr ? match_trend(index_, member->em_expr) : std::nullopt;
        if (!trend || trend->rises != BRAID_PATHKEY_ASCENDS(key) ||
            key->pk_opfamily !=
                get_op_opfamily_sortfamily(trend->distance.ordering_operator, index_->opfamily[0]))
            return false;
        path_.distance = trend->distance;
        path_.custom.path.pathkeys = list_make1(key);
        settings_.nulls_lead = key->pk_nulls_first;
        settings_.not_numbers_lead = !trend->rises;
        return true;
    }

    bool match_any_radius() {
        for (RestrictInfo* condition : pg::items<RestrictInfo>(rel_->baserestrictinfo)) {
            if (const std::optional<Distance> distance = match_radius(*root_, index_, condition->clause)) {
                path_.distance = *distance;
                return true;
            }
        }
        return false;
    }

    void sort_conditions() {
        // The others follow from a partial index's predicate.
        path_.served = list_difference_ptr(rel_->baserestrictinfo, index_->indrestrictinfo);
        List* comparisons = NIL;
        List* on_groups = NIL;
        List* residuals = NIL;
        for (RestrictInfo* condition : pg::items<RestrictInfo>(index_->indrestrictinfo)) {
            if (condition->pseudoconstant)
                continue;
            if (const std::optional<IndexKey> key = match_index_key(index_, condition)) {
                path_.add_key(key->shape, key->argument);
                path_.add(key->shape.column == 1 ? TopKList::matches : TopKList::comparisons,
                          condition->clause);
                path_.served = lappend(path_.served, condition);
                if (key->shape.column > 1)
                    comparisons = lappend(comparisons, condition);
                if (key->shape.column == 2 &&
                    index::narrows_groups(index_->opcintype[1], key->shape.strategy))
                    on_groups = lappend(on_groups, condition);
            } else if (const std::optional<Distance> bounded =
                           match_radius(*root_, index_, condition->clause);
                       bounded && equal(bounded->expression, path_.distance.expression)) {
                path_.add(TopKList::radius, condition->clause);
            } else {
                residuals = lappend(residuals, condition);
            }
        }
        settings_.key_selectivity = selectivity_of(comparisons);
        settings_.residual_selectivity = selectivity_of(residuals);
        tree_share_ = selectivity_of(on_groups);
        residual_cost_ = cost_per_row(root_, residuals);
    }

    double selectivity_of(List* conditions) const {
        return std::max(clauselist_selectivity(root_, conditions, 0, JOIN_INNER, nullptr),
                        1 / std::max(1.0, rel_->tuples));
    }

    void count_wanted_rows() {
        const Query& query = *root_->parse;
        settings_.join_selectivity = 1;
        settings_.assumed_rows = settings_.is_exact           ? rel_->rows
                                 : root_->tuple_fraction >= 1 ? root_->tuple_fraction
                                                              : kAssumedRows;
        // To see where a run of equal distances ends, the node above reads one more.
        if (list_length(root_->query_pathkeys) > 1 || query.limitOption == LIMIT_OPTION_WITH_TIES ||
            query.hasWindowFuncs)
            settings_.extra_rows = 1;
        if (settings_.is_exact || query.limitCount == nullptr)
            return;
        List* limit = list_make1(query.limitCount);
        if (query.limitOffset != nullptr)
            limit = lappend(limit, query.limitOffset);
        if (!contain_volatile_functions(pg::as_node(limit)) && !contain_subplans(pg::as_node(limit)))
            path_.list(TopKList::limit) = limit;
    }

    void add_picker() {
        std::optional<RowPicker>& picker = path_.picker;
        if (!picker)
            picker = pick_by_bitmap(root_, index_);
        for (int i = -1; (i = bms_next_member(root_->all_baserels, i)) >= 0;)
            if (RelOptInfo* partner = root_->simple_rel_array[i]; is_planned_table(partner))
                if (const std::optional<RowPicker> by_join = pick_by_join(root_, rel_, partner);
                    picks_fewer(by_join, picker))
                    picker = by_join;
        if (picker) {
            path_.custom.custom_paths = list_make1(picker->input);
            settings_.join = picker->join;
        }
    }

    void set_run_time_costs() {
        TopKCosts& costs = settings_.costs;
        costs.search = index::SearchCosts::of(*index_, method_);
        costs.search.tree_share = tree_share_;
        costs.fetch = kFetchOperators * cpu_operator_cost + residual_cost_;
        costs.distance = cost_per_row(root_, path_.distance.expression);
        if (settings_.is_approximate)
            costs.search.row += costs.distance;
        costs.table =
            !enable_seqscan || !settings_.may_change_strategy
                ? kNever
                : rel_->tuples * (kTableRowOperators * cpu_operator_cost + rel_->baserestrictcost.per_tuple) +
                      rel_->rows * costs.distance;
        costs.rows_per_page = rel_->tuples / std::max<BlockNumber>(1, rel_->pages);
        costs.bitmap = kNever;
        if (const std::optional<RowPicker>& picker = path_.picker) {
            const bool needs_row_set = OidIsValid(picker->join.index) || settings_.residual_selectivity < 1;
            costs.bitmap =
                picker->cost + std::min(costs.exact_over(rel_->tuples * picker->selectivity),
                                        costs.search.filtered_start(picker->selectivity, needs_row_set));
        }
    }

    // For each row given. The table's pages are charged as for a bitmap scan of as many rows, and the planner
    // will add the cost of a distance that the node does not compute again.
    Cost cost_per_given_row(double rows, double pass_rate) const {
        const double hits = std::clamp(rows / pass_rate, 1.0, std::max(1.0, rel_->tuples));
        const double pages = index_pages_fetched(hits, rel_->pages, index_->pages, root_);
        const double density = std::sqrt(pages / std::max<BlockNumber>(1, rel_->pages));
        const Cost page_cost = random_page_cost - (random_page_cost - seq_page_cost) * density;
        const Cost total = hits * settings_.costs.per_hit() + pages * page_cost;
        return std::max(cpu_tuple_cost, total / rows - settings_.costs.distance);
    }

    // A little under what the planner charges for one, or it would take them for equal.
    Cost cost_of_plain_table_scan() const {
        return 0.95 * create_seqscan_path(root_, rel_, nullptr, 0)->total_cost;
    }

    void set_path_costs() {
        const TopKCosts& costs = settings_.costs;
        Path& path = path_.custom.path;
        const double wanted = std::min(settings_.assumed_rows, rel_->rows);
        if (settings_.is_exact && path_.list(TopKList::radius) != NIL) {
            // A radius is taken to hold few rows, whatever share the planner guesses for an inequality.
            path.startup_cost = costs.search.sweep(settings_.key_selectivity);
            path.total_cost = path.startup_cost + cost_per_given_row(kAssumedRows, 1) * kAssumedRows;
            return;
        }
        path.startup_cost = costs.search.filtered_start(settings_.key_selectivity);
        Cost per_row = cost_per_given_row(wanted, settings_.residual_selectivity);
        if (const std::optional<RowPicker>& picker = path_.picker) {
            // The planner expects a join to read the rows that the node will leave out.
            const bool is_for_join = OidIsValid(picker->join.index);
            const double read = is_for_join ? wanted / picker->selectivity : wanted;
            const Cost by_bitmap =
                is_for_join ? costs.bitmap
                            : std::min(costs.bitmap, picker->input->total_cost + rel_->rows * costs.distance);
            if (by_bitmap < path.startup_cost + read * per_row) {
                path.startup_cost = by_bitmap;
                per_row = costs.fetch * wanted / read;
            }
        }
        // The node reads the table if it must, and does better if the planner has guessed too few rows to
        // pass.
        if (const Cost by_table = cost_of_plain_table_scan();
            costs.table < kNever && !path_.picker && !settings_.is_exact &&
            by_table < path.startup_cost + wanted * per_row && settings_.residual_selectivity < 1) {
            path.startup_cost = by_table;
            per_row = cpu_tuple_cost;
        }
        Cost run = rel_->rows * per_row;
        // The planner takes a cursor or an unknown LIMIT to want a tenth of the rows, and few ever do. Under
        // a join the total must stay near the truth, as the join may read it all; the node turns exact then.
        if (!settings_.is_exact && root_->tuple_fraction < 1)
            run = std::min(run, is_joined(*root_)
                                    ? 2 * (rel_->pages * seq_page_cost + rel_->tuples * costs.distance)
                                    : wanted * per_row / root_->tuple_fraction);
        path.total_cost = path.startup_cost + run;
    }

    void add_to_rel() {
        Path& path = path_.custom.path;
        path.type = T_CustomPath;
        path.pathtype = T_CustomScan;
        path.parent = rel_;
        path.pathtarget = rel_->reltarget;
        path.rows = rel_->rows;
        path.parallel_safe = rel_->consider_parallel &&
                             (!path_.picker || path_.picker->input->parallel_safe) &&
                             is_parallel_safe(root_, pg::as_node(path_.distance.argument)) &&
                             is_parallel_safe(root_, pg::as_node(path_.list(TopKList::limit)));
        path_.custom.flags = CUSTOMPATH_SUPPORT_PROJECTION;
        path_.custom.methods = &kPathMethods;
        drop_plain_ordered_scans(index_);
        add_path(rel_, &(new (palloc(sizeof(TopKPath))) TopKPath(path_))->custom.path);
    }

    PlannerInfo* root_;
    RelOptInfo* rel_;
    IndexOptInfo* index_;
    const index::Method& method_;
    TopKPath path_{};
    TopKSettings& settings_ = path_.settings;
    double tree_share_ = 1;
    Cost residual_cost_ = 0;
};

// A table that was planned earlier could not yet have its rows picked by a join to this one.
void offer_join(PlannerInfo* root, RelOptInfo* table, RelOptInfo* partner) {
    for (int i = 0; i < list_length(table->pathlist); ++i) {
        auto* custom = BRAID_NODE_IF(CustomPath, list_nth(table->pathlist, i));
        if (custom == nullptr || custom->methods != &kPathMethods)
            continue;
        const TopKPath& path = *reinterpret_cast<TopKPath*>(custom);
        if (const std::optional<RowPicker> picker = pick_by_join(root, table, partner);
            picks_fewer(picker, path.picker)) {
            table->pathlist = list_delete_nth_cell(table->pathlist, i);
            PathMaker(root, path.index, *index::method_of(*path.index), picker).offer();
            set_cheapest(table);
            return;
        }
    }
}

// The planner opens a table's indexes, and so loads this library, before it makes the table's paths.
void add_paths(PlannerInfo* root, RelOptInfo* rel, Index position, RangeTblEntry* table) {
    if (previous_hook != nullptr)
        previous_hook(root, rel, position, table);
    for (int i = -1; rel->reloptkind == RELOPT_BASEREL && (i = bms_next_member(root->all_baserels, i)) >= 0;)
        if (RelOptInfo* earlier = root->simple_rel_array[i]; earlier != rel && is_planned_table(earlier))
            offer_join(root, earlier, rel);
    if (rel->indexlist == NIL || !is_enabled || !enable_indexscan || table->inh ||
        table->tablesample != nullptr || rel->lateral_relids != nullptr || IS_DUMMY_REL(rel))
        return;
    for (IndexOptInfo* index : pg::items<IndexOptInfo>(rel->indexlist))
        if (const index::Method* method = index::method_of(*index);
            method != nullptr && (index->indpred == NIL || index->predOK))
            PathMaker(root, index, *method).offer();
}

const pg::OnLoad install([] {
    pg::call([] {
        DefineCustomBoolVariable("pg_braid.enable_top_k", "Enables the planner's use of TopK scans.", nullptr,
                                 &is_enabled, true, PGC_USERSET, GUC_EXPLAIN, nullptr, nullptr, nullptr);
        RegisterCustomScanMethods(&kTopKScanMethods);
    });
    previous_hook = std::exchange(set_rel_pathlist_hook, add_paths);
});

}  // namespace

}  // namespace braid::planner
