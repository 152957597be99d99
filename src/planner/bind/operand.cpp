#include "planner/bind/operand.h"

#include "bm25/prose_notice.h"
#include "bm25/reader.h"
#include "pg/catalog.h"
#include "pg/compat.h"
#include "pg/list.h"
#include "planner/bind/text_index.h"

extern "C" {
#include "access/table.h"
#include "catalog/index.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
}

namespace braid::planner {
namespace {

// The functions down to `trace` are called as the server's own are, and fail as those do.
struct Trace {
    List* queries;  // the one that the node is in, and then those around it
    const RangeTblEntry* table;
    Oid role;
    bool has_children;
    bool is_lost;
};

Node* trace(Node* node, void* context);

Node* lose(Trace& state) {
    state.is_lost = true;
    return nullptr;
}

Node* trace_in(List* queries, void* node, Trace& state) {
    List* outer = std::exchange(state.queries, queries);
    Node* traced = trace(static_cast<Node*>(node), &state);
    state.queries = outer;
    return traced;
}

Node* trace_output(Query* query, AttrNumber column, List* around, Trace& state) {
    if (query == nullptr || query->setOperations != nullptr)
        return lose(state);
    TargetEntry* output =
        get_tle_by_resno(query->commandType == CMD_SELECT ? query->targetList : query->returningList, column);
    return output != nullptr ? trace_in(lcons(query, list_copy(around)), output->expr, state) : lose(state);
}

Query* find_cte(const RangeTblEntry& entry, List* queries) {
    List* ctes = queries != NIL ? static_cast<Query*>(linitial(queries))->cteList : NIL;
    for (const CommonTableExpr* cte : pg::items<CommonTableExpr>(ctes))
        if (std::strcmp(cte->ctename, entry.ctename) == 0)
            return reinterpret_cast<Query*>(cte->ctequery);
    return nullptr;
}

// INSERT has no ONLY, though its target is marked as if it had.
bool is_inserted(const Query& query, int table) {
    return query.commandType == CMD_INSERT &&
           (table == query.resultRelation ||
            (query.onConflict != nullptr && table == query.onConflict->exclRelIndex));
}

Node* trace_column(const Var& column, Trace& state) {
    List* queries = list_copy_tail(state.queries, static_cast<int>(column.varlevelsup));
    auto* query = queries != NIL ? static_cast<Query*>(linitial(queries)) : nullptr;
    if (query == nullptr || column.varattno <= 0 || column.varno < 1 ||
        column.varno > list_length(query->rtable))
        return lose(state);
    RangeTblEntry* entry = rt_fetch(column.varno, query->rtable);
    if (List* sources = BRAID_COLUMN_SOURCES(entry); column.varattno <= list_length(sources))
        return trace_in(queries, list_nth(sources, column.varattno - 1), state);
    if (entry->rtekind == RTE_SUBQUERY)
        return trace_output(entry->subquery, column.varattno, queries, state);
    if (entry->rtekind == RTE_CTE) {
        queries = list_copy_tail(queries, static_cast<int>(entry->ctelevelsup));
        return trace_output(find_cte(*entry, queries), column.varattno, queries, state);
    }
    if (entry->rtekind != RTE_RELATION || (state.table != nullptr && state.table != entry))
        return lose(state);
    state.table = entry;
    state.has_children = entry->inh || is_inserted(*query, column.varno);
    state.role = BRAID_CHECK_AS_USER(query, entry);
    return reinterpret_cast<Node*>(
        makeVar(1, column.varattno, column.vartype, column.vartypmod, column.varcollid, 0));
}

// Copies the node with each column traced to its table's.
Node* trace(Node* node, void* context) {
    auto& state = *static_cast<Trace*>(context);
    if (node == nullptr)
        return nullptr;
    if (IsA(node, Var))
        return trace_column(*reinterpret_cast<Var*>(node), state);
    if (IsA(node, PlaceHolderVar))
        return trace(reinterpret_cast<Node*>(reinterpret_cast<PlaceHolderVar*>(node)->phexpr), context);
    if (IsA(node, SubLink) || IsA(node, SubPlan) || IsA(node, AlternativeSubPlan) || IsA(node, Aggref) ||
        IsA(node, WindowFunc))
        return lose(state);
    return expression_tree_mutator(node, BRAID_TREE_CALLBACK(Node*, trace), context);
}

Node* without_relabels(void* node) {
    while (IsA(node, RelabelType))
        node = static_cast<RelabelType*>(node)->arg;
    return static_cast<Node*>(node);
}

bool is_on(Relation index, Node* expression) {
    const AttrNumber column = index->rd_index->indkey.values[0];
    if (column != InvalidAttrNumber)
        return IsA(expression, Var) && reinterpret_cast<Var*>(expression)->varattno == column;
    return pg::call(
        [&] { return equal(expression, without_relabels(linitial(RelationGetIndexExpressions(index)))); });
}

// Calls `visit` with each valid bm25 index of the table.
void visit_indexes(Oid table, FunctionRef<void(Relation)> visit) {
    Relation heap = pg::call(table_open, table, AccessShareLock);
    for (const Oid id : pg::oids(pg::call(RelationGetIndexList, heap))) {
        Relation index = pg::call(index_open, id, AccessShareLock);
        if (bm25::is_bm25(index) && index->rd_index->indisvalid)
            visit(index);
        pg::call(index_close, index, NoLock);
    }
    pg::call(table_close, heap, NoLock);
}

// Adds to the error if the operand is a filter column, as body is in bm25 (title, body).
Error with_filter_column(Error error, const Operand& operand, const std::string& hint) {
    const Node* column = without_relabels(operand.expression);
    std::string detail;
    std::string other_way;
    visit_indexes(operand.table, [&](Relation index) {
        for (int i = 1; IsA(column, Var) && i < IndexRelationGetNumberOfKeyAttributes(index); ++i) {
            if (index->rd_index->indkey.values[i] != reinterpret_cast<const Var*>(column)->varattno)
                continue;
            detail = strformat("It is only a filter column of index \"%s\", which searches its first column.",
                               RelationGetRelationName(index));
            other_way = bm25::hint_to_search(index, i);
        }
    });
    return std::move(error).with_detail(detail).with_hint(other_way.empty() ? hint : hint + '\n' + other_way);
}

}  // namespace

Operand trace_operand(PlannerInfo* root, Node* operand) {
    return pg::call([&] {
        Trace state{};
        for (PlannerInfo* level = root; level != nullptr && level->parse != nullptr;
             level = level->parent_root)
            state.queries = lappend(state.queries, level->parse);
        Node* traced = trace(operand, &state);
        if (state.is_lost || state.table == nullptr)
            return Operand{};
        if (!IsA(traced, Var)) {
            traced = eval_const_expressions(nullptr, traced);
            fix_opfuncids(traced);
        }
        return Operand{state.table->relid, state.role, without_relabels(traced), state.has_children};
    });
}

std::vector<Oid> indexes_on(const Operand& operand) {
    std::vector<Oid> found;
    if (!OidIsValid(operand.table))
        return found;
    visit_indexes(operand.table, [&](Relation index) {
        if (is_on(index, without_relabels(operand.expression)))
            found.push_back(RelationGetRelid(index));
    });
    return found;
}

Oid index_for(const Operand& operand, bool must_choose) {
    std::vector<Oid> whole;
    std::vector<Oid> partial;
    for (const Oid id : indexes_on(operand)) {
        Relation index = pg::call(index_open, id, NoLock);
        (pg::call(RelationGetIndexPredicate, index) == NIL ? whole : partial).push_back(id);
        pg::call(index_close, index, NoLock);
    }

    const std::vector<Oid>& found = whole.empty() ? partial : whole;
    for (size_t i = 1; i < found.size(); ++i) {
        if (whole.empty() || !TextIndex(found[i]).binding().scores_like(TextIndex(found[0]).binding())) {
            if (!must_choose)
                return InvalidOid;
            const char* first = pg::call(get_rel_name, found[0]);
            throw Error(ERRCODE_AMBIGUOUS_COLUMN,
                        strformat("bm25 indexes \"%s\" and \"%s\" both fit the query", first,
                                  pg::call(get_rel_name, found[i])))
                .with_hint(strformat("Name one, as in to_bm25query('words', %s).",
                                     pg::call([&] { return quote_literal_cstr(quote_identifier(first)); })));
        }
    }
    return found.empty() ? InvalidOid : found[0];
}

Error no_index_error(const Operand& operand) {
    if (!pg::call(pg::is_table, operand.table))
        return types::unbound_query_error();
    const char* table = pg::call(
        [&] { return DatumGetCString(DirectFunctionCall1(regclassout, ObjectIdGetDatum(operand.table))); });
    const char* key = pg::call([&] {
        return deparse_expression(operand.expression,
                                  deparse_context_for(get_rel_name(operand.table), operand.table), false,
                                  false);
    });
    const char* hint = "Run CREATE INDEX ON %s USING bm25 ((%s)); or give to_bm25query an index_name.";
    if (IsA(operand.expression, Var))
        hint = "Run CREATE INDEX ON %s USING bm25 (%s);";
    // The operators cast an array of varchar unasked, but CREATE INDEX does not.
    if (IsA(operand.expression, ArrayCoerceExpr) &&
        reinterpret_cast<ArrayCoerceExpr*>(operand.expression)->coerceformat == COERCE_IMPLICIT_CAST)
        hint = "Run CREATE INDEX ON %s USING bm25 ((%s::text[])); and write the same cast in the query.";
    return with_filter_column(
        Error(ERRCODE_UNDEFINED_OBJECT, strformat("%s of table %s has no bm25 index", key, table)), operand,
        strformat(hint, table, key));
}

}  // namespace braid::planner
