// The executor's callbacks for a TopK node. No frame below them holds an object with a destructor, so the
// server is called directly, and the fences are there for std::bad_alloc.
#include <algorithm>
#include <limits>

#include "bm25/reader.h"
#include "index/scan.h"
#include "pg/compat.h"
#include "pg/memory.h"
#include "planner/top_k/search.h"
#include "types/text/bm25query.h"

extern "C" {
#include "access/relscan.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include BRAID_EXPLAIN_FORMAT_H
#include BRAID_EXPLAIN_STATE_H
}

namespace braid::planner {
namespace {

class TopKNode {
public:
    TopKNode(CustomScanState* state, const TopKRows& rows)
        : state_(state), plan_(state->ss.ps.plan), settings_(plan_.settings()), rows_(rows) {}

    void begin(int flags) {
        PlanState* node = &state_->ss.ps;
        if (plan_.node().custom_plans != NIL) {
            bitmap_ = ExecInitNode(pg::item<Plan>(plan_.node().custom_plans, 0), node->state, flags);
            state_->custom_ps = list_make1(bitmap_);
        }
        const int count = list_length(plan_.list(TopKList::arguments));
        keys_ = static_cast<ScanKeyData*>(palloc(count * sizeof(ScanKeyData)));
        for (int i = 0; i < count; ++i)
            plan_.key(i).initialize(keys_[i]);
        arguments_ = compile(plan_.list(TopKList::arguments));
        limit_ = compile(plan_.list(TopKList::limit));
        run_context_ = CreateExprContext(node->state);
    }

    TupleTableSlot* next() {
        if (const std::optional<bool> found = recheck_locked_row(); found ? !*found : !search().next())
            return nullptr;
        ProjectionInfo* projection = state_->ss.ps.ps_ProjInfo;
        return projection != nullptr ? ExecProject(projection) : rows_.scan_slot();
    }

    void restart() {
        end_search();
        if (bitmap_ == nullptr)
            return;
        if (state_->ss.ps.chgParam != nullptr)
            UpdateChangedParamSet(bitmap_, state_->ss.ps.chgParam);
        if (bitmap_->chgParam == nullptr)
            ExecReScan(bitmap_);
    }

    void end() {
        end_search();
        rows_.fetcher().close();
        if (bitmap_ != nullptr)
            ExecEndNode(bitmap_);
        if (scan_ != nullptr) {
            Relation index = scan_->indexRelation;
            index_endscan(std::exchange(scan_, nullptr));
            index_close(index, NoLock);
        }
    }

    void explain(List* ancestors, ExplainState* output) const {
        List* context = set_deparse_context_plan(output->deparse_cxt, state_->ss.ps.plan, ancestors);
        const auto show = [&](const char* label, Expr* expression) {
            ExplainPropertyText(
                label, deparse_expression(pg::as_node(expression), context, output->verbose, false), output);
        };
        ExplainPropertyText("Index", get_rel_name(settings_.index), output);
        if (List* keys = list_concat_copy(plan_.list(TopKList::matches), plan_.list(TopKList::comparisons)))
            show("Index Cond", make_ands_explicit(keys));
        show("Order By", static_cast<TargetEntry*>(llast(plan_.node().custom_scan_tlist))->expr);
        // How the search went would tell of rows that a policy hides.
        if (output->analyze && scan_ != nullptr && !settings_.is_under_policy)
            explain_run(output);
    }

private:
    void end_search() {
        if (search_)
            search_->close();
        search_.reset();
    }

    // A constant needs no compiling.
    List* compile(List* expressions) const {
        List* compiled = NIL;
        for (Expr* expression : pg::items<Expr>(expressions))
            compiled = lappend(compiled, IsA(expression, Const) ? static_cast<void*>(expression)
                                                                : ExecInitExpr(expression, &state_->ss.ps));
        return compiled;
    }

    Datum evaluate(Node* compiled, bool& is_null) const {
        if (const auto* constant = BRAID_NODE_IF(Const, compiled)) {
            is_null = constant->constisnull;
            return constant->constvalue;
        }
        return ExecEvalExprSwitchContext(castNode(ExprState, compiled), run_context_, &is_null);
    }

    void evaluate_keys() {
        ResetExprContext(run_context_);
        ScanKeyData* key = keys_;
        for (Node* argument : pg::items<Node>(arguments_)) {
            bool is_null = false;
            key->sk_argument = evaluate(argument, is_null);
            key->sk_flags = is_null ? key->sk_flags | SK_ISNULL : key->sk_flags & ~SK_ISNULL;
            // What the searched column is compared with is of variable length, and is read for every row.
            if (!is_null && key->sk_attno == 1) {
                MemoryContext caller_memory = MemoryContextSwitchTo(run_context_->ecxt_per_tuple_memory);
                key->sk_argument = PointerGetDatum(PG_DETOAST_DATUM(key->sk_argument));
                MemoryContextSwitchTo(caller_memory);
            }
            ++key;
        }
    }

    double wanted_rows() const {
        constexpr double kAll = std::numeric_limits<double>::infinity();
        if (settings_.is_exact)
            return kAll;
        double rows = limit_ == NIL ? settings_.assumed_rows : 0;
        for (int i = 0; i < list_length(limit_); ++i) {
            bool is_null = false;
            const Datum count = evaluate(pg::item<Node>(limit_, i), is_null);
            if (is_null && i == 0)
                return kAll;
            rows += is_null ? 0 : static_cast<double>(DatumGetInt64(count));
        }
        return std::max(1.0, rows) + settings_.extra_rows;
    }

    // A query for another analyzer is applied to the rows themselves. A user's own text search configuration
    // can be made to fail on one, and so tell that a hidden row was found.
    bool must_avoid_index() const {
        if (!settings_.is_under_policy || settings_.is_approximate)
            return false;
        return std::any_of(keys_, keys_ + list_length(arguments_), [&](const ScanKeyData& key) {
            if (key.sk_attno != 1 || (key.sk_flags & SK_ISNULL) != 0)
                return false;
            const auto binding = types::Bm25Query::from_datum(key.sk_argument).binding;
            return binding && binding->analysis != bm25::IndexReader::of(scan_->indexRelation)->analysis();
        });
    }

    TopKSearch& search() {
        if (search_)
            return *search_;
        if (scan_ == nullptr) {
            // A cached plan locks its tables, but not their indexes.
            Relation index = index_open(settings_.index, AccessShareLock);
            scan_ = pg::compat::begin_index_scan(state_->ss.ss_currentRelation, index,
                                                 state_->ss.ps.state->es_snapshot,
                                                 list_length(arguments_) - 1, 1);
        }
        evaluate_keys();
        return search_.emplace(TopKSearch::Inputs{settings_, rows_, &state_->ss.ps, scan_, keys_, bitmap_,
                                                  wanted_rows(), must_avoid_index(), strategies_});
    }

    // When the executor rechecks a row that another transaction changed, that row is all there is to give,
    // if it still passes. Nothing if this is no such recheck.
    std::optional<bool> recheck_locked_row() {
        EPQState* recheck = state_->ss.ps.state->es_epq_active;
        if (recheck == nullptr)
            return std::nullopt;
        const Index table = plan_.node().scan.scanrelid;
        if (recheck->relsubs_done[table - 1])
            return false;
        TupleTableSlot* row = recheck->relsubs_slot[table - 1];
        if (row == nullptr && recheck->relsubs_rowmark[table - 1] == nullptr)
            return std::nullopt;
        recheck->relsubs_done[table - 1] = true;
        if (row == nullptr && EvalPlanQualFetchRowMark(recheck, table, rows_.table_slot()))
            row = rows_.table_slot();
        if (TupIsNull(row))
            return false;
        evaluate_keys();
        rows_.take(row);
        RowValue value{};
        return rows_.passes_all(keys_[0], value);
    }

    void explain_run(ExplainState* output) const {
        const index::SearchCounts& counts = index::search_counts(scan_);
        List* names = NIL;
        const auto name_if = [&](bool is_used, const char* name) {
            if (is_used)
                names = lappend(names, const_cast<char*>(name));
        };
        name_if(strategies_.index, "index");
        name_if(strategies_.index_within_bitmap, "index within bitmap");
        name_if(strategies_.exact_by_index, "exact by index");
        name_if(strategies_.exact_by_bitmap, "exact by bitmap");
        name_if(strategies_.exact_by_table, "exact by table");
        ExplainPropertyList("Strategy", names, output);
        if (strategies_.index || strategies_.index_within_bitmap || strategies_.exact_by_index)
            ExplainPropertyText("Index Search", counts.strategy, output);
        ExplainPropertyUInteger("Candidates Visited", nullptr, counts.visited + strategies_.rows_ranked,
                                output);
        ExplainPropertyUInteger("Rows Reranked", nullptr, counts.reranked + strategies_.rows_ranked, output);
    }

    CustomScanState* state_;
    TopKPlan plan_;
    TopKSettings settings_;
    TopKRows rows_;
    PlanState* bitmap_ = nullptr;
    ScanKeyData* keys_ = nullptr;
    List* arguments_ = NIL;
    List* limit_ = NIL;
    // Holds the keys' arguments for one run.
    ExprContext* run_context_ = nullptr;
    IndexScanDesc scan_ = nullptr;
    TopKStrategies strategies_;
    std::optional<TopKSearch> search_;
};

struct TopKState {
    CustomScanState custom;
    TopKNode* node;
};

TopKNode& node_of(CustomScanState* state) {
    return *reinterpret_cast<TopKState*>(state)->node;
}

void begin(CustomScanState* state, EState* executor, int flags) {
    const TopKRows rows(state, TopKPlan(state->ss.ps.plan).settings().is_negated);
    reinterpret_cast<TopKState*>(state)->node =
        pg::fence([&] { return &pg::make_in_context<TopKNode>(executor->es_query_cxt, state, rows); });
    node_of(state).begin(flags);
}

constexpr CustomExecMethods kExecMethods = [] {
    CustomExecMethods methods{};
    methods.CustomName = kTopKName;
    methods.BeginCustomScan = begin;
    methods.ExecCustomScan = [](CustomScanState* state) {
        return pg::fence([&] { return node_of(state).next(); });
    };
    methods.ReScanCustomScan = [](CustomScanState* state) { node_of(state).restart(); };
    methods.EndCustomScan = [](CustomScanState* state) { node_of(state).end(); };
    methods.ExplainCustomScan = [](CustomScanState* state, List* ancestors, ExplainState* output) {
        node_of(state).explain(ancestors, output);
    };
    return methods;
}();

Node* make_state(CustomScan*) {
    auto* state = static_cast<TopKState*>(palloc0(sizeof(TopKState)));
    NodeSetTag(state, T_CustomScanState);
    state->custom.methods = &kExecMethods;
    return pg::as_node(state);
}

}  // namespace

const CustomScanMethods kTopKScanMethods = {kTopKName, make_state};

}  // namespace braid::planner
