// Statistics that no index can give. An index cannot tell which rows a policy hides, so the server runs a
// query on the table, and applies the policies as it would to the user's own. A child table may have no
// index.
#include "bm25/meta.h"
#include "pg/compat.h"
#include "pg/list.h"
#include "pg/memory.h"
#include "planner/bind.h"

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

// SELECT the indexed value FROM the table WHERE the index's predicate.
PlannedStmt* plan_values(Relation heap, bool has_children, const IndexedValue& value, Oid role) {
    ParseState* parser = make_parsestate(nullptr);
    ParseNamespaceItem* table = addRangeTableEntryForRelation(
        parser, heap, AccessShareLock, nullptr,
        has_children || heap->rd_rel->relkind == RELKIND_PARTITIONED_TABLE, true);
    addNSItemToQuery(parser, table, true, false, false);
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->rtable = parser->p_rtable;
    BRAID_SET_CHECK_AS_USER(query, parser, table, role);

    query->targetList =
        lappend(NIL, makeTargetEntry(reinterpret_cast<Expr*>(value.expression), 1, nullptr, false));
    query->jointree =
        makeFromExpr(parser->p_joinlist,
                     value.predicate != NIL ? pg::as_node(make_ands_explicit(value.predicate)) : nullptr);
    return pg_plan_query(static_cast<Query*>(linitial(QueryRewrite(query))), kSourceText, 0, nullptr);
}

struct Receiver {
    DestReceiver methods;
    FunctionRef<void(Datum)> take;

    explicit Receiver(FunctionRef<void(Datum)> on_value) : methods(*None_Receiver), take(on_value) {
        methods.receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
            bool is_null = false;
            if (const Datum value = slot_getattr(slot, 1, &is_null); !is_null)
                reinterpret_cast<Receiver*>(self)->receive(value);
            return true;
        };
    }

    void receive(Datum value) const {
        pg::fence([&] { take(value); });
    }
};

// `scan` is called as the server's functions are, and sends it each row's value.
text::Statistics count_values(const types::Bm25Query& query, bool is_array,
                              FunctionRef<void(Receiver&)> scan) {
    types::CompiledQuery compiled(query);
    text::Statistics statistics{0, 0, std::vector<uint64_t>(compiled.query().terms.size())};
    const pg::ScratchContext query_memory;
    const pg::InContext in_query(query_memory.get());
    pg::ScratchContext row_memory;
    const auto count = [&](Datum value) {
        const pg::InContext in_row(row_memory.get());
        compiled.read(value, is_array).count_in(statistics);
        row_memory.reset();
    };
    Receiver receiver(count);
    pg::call([&] { scan(receiver); });
    return statistics;
}

}  // namespace

IndexedValue IndexedValue::of(Relation index) {
    return pg::call([&] {
        IndexedValue value{nullptr, RelationGetIndexPredicate(index), bm25::is_on_array(index)};
        const AttrNumber column = index->rd_index->indkey.values[0];
        if (column == InvalidAttrNumber) {
            value.expression = pg::item<Node>(RelationGetIndexExpressions(index), 0);
        } else {
            Var* variable = makeVar(1, column, InvalidOid, -1, InvalidOid, 0);
            get_atttypetypmodcoll(index->rd_index->indrelid, column, &variable->vartype, &variable->vartypmod,
                                  &variable->varcollid);
            value.expression = pg::as_node(variable);
        }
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

text::Statistics count_visible_rows(Relation heap, bool has_children, const IndexedValue& value, Oid role,
                                    const types::Bm25Query& query) {
    return count_values(query, value.is_array, [&](Receiver& receiver) {
        // A policy may itself rank by this index.
        check_stack_depth();
        QueryDesc* run =
            CreateQueryDesc(plan_values(heap, has_children, value, role), kSourceText, GetActiveSnapshot(),
                            InvalidSnapshot, &receiver.methods, nullptr, nullptr, 0);
        ExecutorStart(run, 0);
        BRAID_EXECUTOR_RUN_ALL(run);
        ExecutorFinish(run);
        ExecutorEnd(run);
        FreeQueryDesc(run);
    });
}

text::Statistics count_own_rows(Relation heap, const IndexedValue& value, const types::Bm25Query& query) {
    return count_values(query, value.is_array, [&](Receiver& receiver) {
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
            if (const Datum text = ExecEvalExprSwitchContext(expression, context, &is_null); !is_null)
                receiver.receive(text);
        }
        table_endscan(scan);
        ExecDropSingleTupleTableSlot(row);
        FreeExecutorState(state);
    });
}

}  // namespace braid::planner
