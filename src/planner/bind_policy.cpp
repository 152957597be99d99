// Statistics under row-level security. An index cannot tell which rows a policy hides, so the server runs a
// query on the table, and applies the policies as it would to the user's own.
#include "bm25/meta.h"
#include "pg/compat.h"
#include "pg/memory.h"
#include "planner/bind.h"

extern "C" {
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

// SELECT the indexed value FROM the table WHERE the index's predicate.
PlannedStmt* plan_values(Relation heap, Relation index, Oid role) {
    ParseState* parser = make_parsestate(nullptr);
    ParseNamespaceItem* table = addRangeTableEntryForRelation(
        parser, heap, AccessShareLock, nullptr, heap->rd_rel->relkind == RELKIND_PARTITIONED_TABLE, true);
    addNSItemToQuery(parser, table, true, false, false);
    Query* query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->rtable = parser->p_rtable;
    BRAID_SET_CHECK_AS_USER(query, parser, table, role);

    Expr* value = nullptr;
    if (const AttrNumber column = index->rd_index->indkey.values[0]; column != InvalidAttrNumber) {
        const FormData_pg_attribute& attribute = *TupleDescAttr(RelationGetDescr(heap), column - 1);
        value = reinterpret_cast<Expr*>(
            makeVar(1, column, attribute.atttypid, attribute.atttypmod, attribute.attcollation, 0));
    } else {
        value = static_cast<Expr*>(linitial(RelationGetIndexExpressions(index)));
    }
    query->targetList = lappend(NIL, makeTargetEntry(value, 1, nullptr, false));
    List* predicate = RelationGetIndexPredicate(index);
    query->jointree =
        makeFromExpr(parser->p_joinlist,
                     predicate != NIL ? reinterpret_cast<Node*>(make_ands_explicit(predicate)) : nullptr);
    return pg_plan_query(static_cast<Query*>(linitial(QueryRewrite(query))), kSourceText, 0, nullptr);
}

struct Receiver {
    DestReceiver methods;
    FunctionRef<void(Datum)> take;

    explicit Receiver(FunctionRef<void(Datum)> on_value) : methods(*None_Receiver), take(on_value) {
        methods.receiveSlot = [](TupleTableSlot* slot, DestReceiver* self) {
            bool is_null = false;
            if (const Datum value = slot_getattr(slot, 1, &is_null); !is_null)
                pg::fence([&] { reinterpret_cast<Receiver*>(self)->take(value); });
            return true;
        };
    }
};

}  // namespace

text::Statistics count_visible_rows(Relation heap, Relation index, Oid role, const types::Bm25Query& query) {
    types::CompiledQuery compiled(query);
    text::Statistics statistics{0, 0, std::vector<uint64_t>(compiled.query().terms.size())};
    const pg::ScratchContext query_memory;
    const pg::InContext in_query(query_memory.get());
    pg::ScratchContext row_memory;
    const auto count = [&](Datum value) {
        const pg::InContext in_row(row_memory.get());
        compiled.read(value, bm25::is_on_array(index)).count_in(statistics);
        row_memory.reset();
    };
    Receiver receiver(count);
    pg::call([&] {
        // A policy may itself rank by this index.
        check_stack_depth();
        QueryDesc* run = CreateQueryDesc(plan_values(heap, index, role), kSourceText, GetActiveSnapshot(),
                                         InvalidSnapshot, &receiver.methods, nullptr, nullptr, 0);
        ExecutorStart(run, 0);
        BRAID_EXECUTOR_RUN_ALL(run);
        ExecutorFinish(run);
        ExecutorEnd(run);
        FreeQueryDesc(run);
    });
    return statistics;
}

}  // namespace braid::planner
