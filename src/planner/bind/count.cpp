#include "planner/bind/count.h"

#include "bm25/meta.h"
#include "index/table/expression_guard.h"
#include "pg/compat.h"
#include "pg/list.h"
#include "pg/receiver.h"

extern "C" {
#include "access/tableam.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/tcopprot.h"
#include "utils/snapmgr.h"
}

namespace braid::planner {
namespace {

constexpr const char* kSourceText = "bm25 statistics";

// SELECT the columns FROM the table WHERE the predicate.
PlannedStmt* plan_select(const VisibleTable& from, List* columns, List* predicate) {
    Relation heap = from.opened.heap();
    ParseState* parser = make_parsestate(nullptr);
    ParseNamespaceItem* table = addRangeTableEntryForRelation(
        parser, heap, AccessShareLock, nullptr,
        from.has_children || heap->rd_rel->relkind == RELKIND_PARTITIONED_TABLE, true);
    addNSItemToQuery(parser, table, true, false, false);
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->rtable = parser->p_rtable;
    BRAID_SET_CHECK_AS_USER(query, parser, table, from.role);

    for (int i = 0; i < list_length(columns); ++i) {
        TargetEntry* entry =
            makeTargetEntry(pg::item<Expr>(columns, i), static_cast<AttrNumber>(i + 1), nullptr, false);
        query->targetList = lappend(query->targetList, entry);
    }
    query->jointree = makeFromExpr(parser->p_joinlist,
                                   predicate != NIL ? pg::as_node(make_ands_explicit(predicate)) : nullptr);
    return pg_plan_query(static_cast<Query*>(linitial(QueryRewrite(query))), kSourceText, 0, nullptr);
}

using ValueCallback = FunctionRef<void(Datum)>;

// Behind a view, the user may not see the rows that its owner does. It calls the server directly.
const char* search_path_for(const TextIndex& opened, Oid role) {
    if (role == GetUserId())
        return nullptr;
    const bool runs_code = index::stored_expression(opened.index()) != nullptr ||
                           index::stored_predicate(opened.index()) != nullptr;
    return runs_code ? index::safe_search_path(opened.index()) : nullptr;
}

// `scan` gives each row's value, in a memory context that it resets.
text::Statistics count_values(const TextIndex& opened, const types::Bm25Query& query,
                              FunctionRef<void(ValueCallback)> scan) {
    types::CompiledQuery compiled(query);
    text::Statistics statistics{0, 0, std::vector<uint64_t>(compiled.query().terms.size())};
    const pg::ScratchContext memory;
    const pg::InContext in_query(memory.get());
    const bool is_array = bm25::is_on_array(opened.index());
    scan([&](Datum value) { compiled.read(value, is_array).count_in(statistics); });
    return statistics;
}

// These two call the server directly.
void run_query(PlannedStmt* plan, DestReceiver* destination) {
    QueryDesc* run = CreateQueryDesc(plan, kSourceText, GetActiveSnapshot(), InvalidSnapshot, destination,
                                     nullptr, nullptr, 0);
    ExecutorStart(run, 0);
    BRAID_EXECUTOR_RUN_ALL(run);
    ExecutorFinish(run);
    ExecutorEnd(run);
    FreeQueryDesc(run);
}

void scan_table(Relation heap, const IndexedValue& value, ValueCallback take) {
    EState* state = CreateExecutorState();
    ExprContext* context = GetPerTupleExprContext(state);
    ExprState* predicate = ExecPrepareQual(value.predicate, state);
    ExprState* expression = ExecPrepareExpr(reinterpret_cast<Expr*>(value.expression), state);
    TupleTableSlot* row = context->ecxt_scantuple = table_slot_create(heap, nullptr);
    TableScanDesc scan = table_beginscan(heap, GetActiveSnapshot(), 0, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, row)) {
        CHECK_FOR_INTERRUPTS();
        ResetExprContext(context);
        if (!ExecQual(predicate, context))
            continue;
        bool is_null = false;
        if (const Datum text = ExecEvalExprSwitchContext(expression, context, &is_null); !is_null) {
            const pg::InContext in_row(context->ecxt_per_tuple_memory);
            take(text);
        }
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(row);
    FreeExecutorState(state);
}

}  // namespace

void VisibleTable::select(List* columns, RowCallback take) const {
    List* predicate = IndexedValue::stored_for(opened.index()).predicate;
    const auto take_row = [&](const TupleTableSlot* row) { take(row->tts_values, row->tts_isnull); };
    pg::RowReceiver receiver({}, take_row);
    pg::call([&] {
        // A policy may itself rank by this index.
        check_stack_depth();
        index::on_search_path(search_path_for(opened, role), [&] {
            run_query(plan_select(*this, columns, predicate), receiver.destination());
        });
    });
}

text::Statistics count_visible_rows(const VisibleTable& table, const types::Bm25Query& query) {
    return count_values(table.opened, query, [&](ValueCallback take) {
        Node* value = IndexedValue::stored_for(table.opened.index()).expression;
        table.select(pg::call(lappend, NIL, value), [&](const Datum* values, const bool* nulls) {
            if (!nulls[0])
                take(values[0]);
        });
    });
}

text::Statistics count_child_rows(const TextIndex& opened, Relation child, Oid role,
                                  const types::Bm25Query& query) {
    return count_values(opened, query, [&](ValueCallback take) {
        const IndexedValue value = IndexedValue::stored_for(opened.index()).in_child(opened.heap(), child);
        pg::call([&] {
            index::on_search_path(search_path_for(opened, role), [&] { scan_table(child, value, take); });
        });
    });
}

}  // namespace braid::planner
