#include "index/table/expression_guard.h"

#include "pg/compat.h"

extern "C" {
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

Node* stored_tree(Relation index, AttrNumber column) {
    bool is_null = false;
    const Datum source = SysCacheGetAttr(INDEXRELID, index->rd_indextuple, column, &is_null);
    return is_null ? nullptr : static_cast<Node*>(stringToNode(TextDatumGetCString(source)));
}

}  // namespace

Node* stored_expression(Relation index) {
    if (index->rd_index->indkey.values[0] != InvalidAttrNumber)
        return nullptr;
    return static_cast<Node*>(linitial(reinterpret_cast<List*>(stored_tree(index, Anum_pg_index_indexprs))));
}

Node* stored_predicate(Relation index) {
    return stored_tree(index, Anum_pg_index_indpred);
}

// Before PostgreSQL 17, an index can be made with functions that name no schemas.
const char* safe_search_path(Relation index) {
    return psprintf("pg_catalog, %s, %s, pg_temp", schema_name(get_func_namespace(index->rd_amhandler)),
                    schema_name(RelationGetNamespace(index)));
}

// After an error, transaction abort restores the setting.
void on_search_path(const char* path, FunctionRef<void()> body) {
    if (path == nullptr)
        return body();
    const int settings = NewGUCNestLevel();
    set_config_option("search_path", path, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, 0, false);
    body();
    AtEOXact_GUC(false, settings);
}

ExprState* ExpressionGuard::prepare(Relation heap, Relation index, EState* executor) {
    if (!may_hide_rows(heap))
        return ExecPrepareExpr(static_cast<Expr*>(linitial(RelationGetIndexExpressions(index))), executor);
    safe_path_ = safe_search_path(index);
    ExprState* expression = nullptr;
    on_search_path(safe_path_, [&] {
        expression = ExecPrepareExpr(reinterpret_cast<Expr*>(stored_expression(index)), executor);
    });
    return expression;
}

Datum ExpressionGuard::evaluate(ExprState* expression, ExprContext* row, bool* is_null) const {
    if (safe_path_ == nullptr)
        return ExecEvalExpr(expression, row, is_null);
    Datum value = 0;
    on_search_path(safe_path_, [&] { value = ExecEvalExpr(expression, row, is_null); });
    return value;
}

}  // namespace braid::index
