#include "index/table/expression_guard.h"

#include "pg/compat.h"

extern "C" {
#include "access/htup_details.h"
#include "executor/executor.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace braid::index {
namespace {

bool may_hide_rows(Relation heap) {
    const Oid table = RelationGetRelid(heap);
    return (heap->rd_rel->relrowsecurity ||
            pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK) &&
           !BRAID_OWNS_RELATION(table);
}

const char* schema_name(Oid schema) {
    return quote_identifier(get_namespace_name(schema));
}

// The relation's cached copy has SQL functions inlined, as some earlier search_path resolved them.
Expr* stored_expression(Relation index) {
    bool is_null = false;
    const Datum source = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, Anum_pg_index_indexprs, &is_null);
    return static_cast<Expr*>(linitial(static_cast<List*>(stringToNode(TextDatumGetCString(source)))));
}

}  // namespace

ExprState* ExpressionGuard::prepare(Relation heap, Relation index, EState* executor) {
    if (!may_hide_rows(heap))
        return ExecPrepareExpr(static_cast<Expr*>(linitial(RelationGetIndexExpressions(index))), executor);
    // Before PostgreSQL 17, an index can be made with functions that name no schemas.
    safe_path_ = psprintf("pg_catalog, %s, %s, pg_temp", schema_name(get_func_namespace(index->rd_amhandler)),
                          schema_name(RelationGetNamespace(heap)));
    ExprState* expression = nullptr;
    on_safe_path([&] { expression = ExecPrepareExpr(stored_expression(index), executor); });
    return expression;
}

Datum ExpressionGuard::evaluate(ExprState* expression, ExprContext* row, bool* is_null) const {
    if (safe_path_ == nullptr)
        return ExecEvalExpr(expression, row, is_null);
    Datum value = 0;
    on_safe_path([&] { value = ExecEvalExpr(expression, row, is_null); });
    return value;
}

// After an error, transaction abort restores the setting.
void ExpressionGuard::on_safe_path(FunctionRef<void()> body) const {
    const int settings = NewGUCNestLevel();
    set_config_option("search_path", safe_path_, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    body();
    AtEOXact_GUC(true, settings);
}

}  // namespace braid::index
