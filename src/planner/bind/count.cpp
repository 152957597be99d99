// Statistics that no index can give. An index cannot tell which rows a policy hides, so the server runs a
// query on the table, and applies the policies as it would to the user's own. A child table may have no
// index.
#include "bm25/meta.h"
#include "pg/compat.h"
#include "pg/list.h"
#include "pg/memory.h"
#include "planner/bind/bind.h"

extern "C" {
#include "access/tableam.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace braid::planner {
namespace {

constexpr const char* kSourceText = "bm25 statistics";

// SELECT the columns FROM the table WHERE the predicate.
PlannedStmt* plan_select(const VisibleTable& from, List* columns, List* predicate) {
    Relation heap = from.heap;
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

struct Receiver {
    DestReceiver methods;
    RowCallback take;

    explicit Receiver(RowCallback on_row) : methods(*None_Receiver), take(on_row) {
        methods.receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
            slot_getallattrs(slot);
            pg::fence([&] { reinterpret_cast<Receiver*>(self)->take(slot->tts_values, slot->tts_isnull); });
            return true;
        };
    }
};

// `scan` sends each row to its argument, with the indexed value first.
text::Statistics count_values(const types::Bm25Query& query, bool is_array,
                              FunctionRef<void(RowCallback)> scan) {
    types::CompiledQuery compiled(query);
    text::Statistics statistics{0, 0, std::vector<uint64_t>(compiled.query().terms.size())};
    const pg::ScratchContext query_memory;
    const pg::InContext in_query(query_memory.get());
    pg::ScratchContext row_memory;
    scan([&](const Datum* values, const bool* nulls) {
        if (nulls[0])
            return;
        const pg::InContext in_row(row_memory.get());
        compiled.read(values[0], is_array).count_in(statistics);
        row_memory.reset();
    });
    return statistics;
}

}  // namespace

Node* column_of(Oid table, AttrNumber column) {
    Var* variable = makeVar(1, column, InvalidOid, -1, InvalidOid, 0);
    get_atttypetypmodcoll(table, column, &variable->vartype, &variable->vartypmod, &variable->varcollid);
    return pg::as_node(variable);
}

IndexedValue IndexedValue::of(Relation index) {
    return pg::call([&] {
        IndexedValue value{nullptr, RelationGetIndexPredicate(index), bm25::is_on_array(index)};
        const AttrNumber column = index->rd_index->indkey.values[0];
        value.expression = column == InvalidAttrNumber ? pg::item<Node>(RelationGetIndexExpressions(index), 0)
                                                       : column_of(index->rd_index->indrelid, column);
        return value;
    });
}

IndexedValue IndexedValue::in_child(Relation parent, Relation child) const {
    return pg::call([&] {
        AttrMap* columns = make_attrmap(RelationGetDescr(parent)->natts);
        for (int i = 0; i < columns->maplen; ++i) {
            const char* name = NameStr(TupleDescAttr(RelationGetDescr(parent), i)->attname);
            columns->attnums[i] = get_attnum(RelationGetRelid(child), name);
        }
        const auto translate = [&](void* node) {
            bool has_whole_row = false;
            return map_variable_attnos(pg::as_node(node), 1, 0, columns, child->rd_rel->reltype,
                                       &has_whole_row);
        };
        return IndexedValue{translate(expression), reinterpret_cast<List*>(translate(predicate)), is_array};
    });
}

void VisibleTable::select(List* columns, List* predicate, RowCallback take) const {
    Receiver receiver(take);
    pg::call([&] {
        // A policy may itself rank by this index.
        check_stack_depth();
        QueryDesc* run =
            CreateQueryDesc(plan_select(*this, columns, predicate), kSourceText, GetActiveSnapshot(),
                            InvalidSnapshot, &receiver.methods, nullptr, nullptr, 0);
        ExecutorStart(run, 0);
        BRAID_EXECUTOR_RUN_ALL(run);
        ExecutorFinish(run);
        ExecutorEnd(run);
        FreeQueryDesc(run);
    });
}

text::Statistics count_visible_rows(const VisibleTable& table, const IndexedValue& value,
                                    const types::Bm25Query& query) {
    return count_values(query, value.is_array, [&](RowCallback count) {
        table.select(pg::call(lappend, NIL, value.expression), value.predicate, count);
    });
}

text::Statistics count_own_rows(Relation heap, const IndexedValue& value, const types::Bm25Query& query) {
    const auto scan = [&](RowCallback count) {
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
            const Datum text = ExecEvalExprSwitchContext(expression, context, &is_null);
            pg::fence([&] { count(&text, &is_null); });
        }
        table_endscan(scan);
        ExecDropSingleTupleTableSlot(row);
        FreeExecutorState(state);
    };
    return count_values(query, value.is_array, [&](RowCallback count) { pg::call([&] { scan(count); }); });
}

}  // namespace braid::planner
