// The SQL functions that are given a bm25 index.
#include <algorithm>

#include "pg/list.h"
#include "planner/bind/statement.h"
#include "planner/bind/text_index.h"
#include "types/text/datum.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/varlena.h"
}

namespace braid::planner {
namespace {

Oid index_named(Datum name) {
    const RangeVar* relation = pg::call(
        [&] { return makeRangeVarFromNameList(textToQualifiedNameList(PG_DETOAST_DATUM_PACKED(name))); });
    const Oid index = pg::call([&] { return RangeVarGetRelid(relation, NoLock, true); });
    if (!OidIsValid(index))
        throw Error(ERRCODE_UNDEFINED_OBJECT, strformat("index \"%s\" does not exist", relation->relname));
    return index;
}

// The arguments name the role whose rights apply, so nobody but the planner may choose them.
void check_made_by_planner(FunctionCallInfo fcinfo) {
    const auto* call = BRAID_NODE_IF(FuncExpr, fcinfo->flinfo->fn_expr);
    const auto* mark = call != nullptr ? BRAID_NODE_IF(Const, llast(call->args)) : nullptr;
    if (mark == nullptr || mark->consttypmod != kPlannerMark)
        throw Error(ERRCODE_INSUFFICIENT_PRIVILEGE, "only the planner can bind a query as another role");
}

Datum bind_in_plan(FunctionCallInfo fcinfo, Target target) {
    target.role = OidIsValid(target.role) ? target.role : GetUserId();
    return bind_query(fcinfo, PG_GETARG_DATUM(0), target, true);
}

// See mark_as_planned.
bool is_planned(FunctionCallInfo fcinfo) {
    const auto* call = BRAID_NODE_IF(FuncExpr, fcinfo->flinfo->fn_expr);
    return call != nullptr && call->funcformat == COERCE_SQL_SYNTAX;
}

Datum bind_words(FunctionCallInfo fcinfo, text::Syntax syntax, bool has_children = true) {
    const types::Bm25Query query{syntax, std::string(types::bytes_of_datum(PG_GETARG_DATUM(0)))};
    return bind_query(fcinfo, query.to_datum(), {index_named(PG_GETARG_DATUM(1)), GetUserId(), has_children},
                      is_planned(fcinfo));
}

}  // namespace

// (query, index, has_children, role, internal)
BRAID_FUNCTION(bm25_bind_to_index) {
    check_made_by_planner(fcinfo);
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    return bind_in_plan(fcinfo, {PG_GETARG_OID(1), PG_GETARG_OID(3), PG_GETARG_BOOL(2)});
}

// (query, table, index_name, the indexes that the role is for, has_children, role, internal)
BRAID_FUNCTION(bm25_bind_by_name) {
    check_made_by_planner(fcinfo);
    if (PG_ARGISNULL(0) || PG_ARGISNULL(2))
        PG_RETURN_NULL();
    const Oid own = own_index(PG_GETARG_OID(1), types::bytes_of_datum(PG_GETARG_DATUM(2)));
    const auto& lent = *reinterpret_cast<const oidvector*>(PG_GETARG_POINTER(3));
    const bool is_lent = std::find(lent.values, lent.values + lent.dim1, own) != lent.values + lent.dim1;
    if (!OidIsValid(own))
        return bind_in_plan(fcinfo, {index_named(PG_GETARG_DATUM(2)), InvalidOid});
    return bind_in_plan(fcinfo, {own, is_lent ? PG_GETARG_OID(5) : InvalidOid, PG_GETARG_BOOL(4)});
}

BRAID_FUNCTION(bm25_bound_any_word_query) {
    return bind_words(fcinfo, text::Syntax::any_word);
}

BRAID_FUNCTION(bm25_bound_websearch_query) {
    return bind_words(fcinfo, text::Syntax::websearch);
}

BRAID_FUNCTION(bm25_part_query) {
    return bind_words(fcinfo, text::Syntax::any_word, false);
}

BRAID_FUNCTION(bm25_tokens) {
    types::Analysis analysis;
    if (PG_NARGS() == 2) {
        const TextIndex opened(index_named(PG_GETARG_DATUM(1)));
        opened.check_rights(GetUserId());
        analysis = opened.binding().analysis;
    }
    MemoryContext memory = CurrentMemoryContext;
    ArrayBuildState* terms = pg::call(initArrayResult, TEXTOID, memory, false);
    std::string buffer;
    const types::TextFields input(PG_GETARG_DATUM(0), false);
    analysis.analyzer()->analyze(input.get()[0], text::Offsets::no, 0, [&](const text::Token& token) {
        const Datum term = types::text_datum(types::from_utf8(token.term, buffer));
        pg::call(accumArrayResult, terms, term, false, TEXTOID, memory);
        pfree(DatumGetPointer(term));
    });
    return pg::call(makeArrayResult, terms, memory);
}

}  // namespace braid::planner
