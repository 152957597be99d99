// Reranking, retraining and counting compute an index's expression for rows that the user may have no right
// to see. The owner's functions must then not find the user's own on the search_path. All of this calls the
// server directly.
#pragma once

#include "core/base/function_ref.h"
#include "pg/server.h"

struct EState;
struct ExprContext;
struct ExprState;

namespace braid::index {

// As the catalog has them; null if the first column is plain, or the index is not partial. The relation's
// cached copies have SQL functions inlined, as some earlier search_path resolved them.
Node* stored_expression(Relation index);
Node* stored_predicate(Relation index);

// pg_catalog, the extension's schema and the table's.
const char* safe_search_path(Relation index);
// With a null path, nothing is changed.
void on_search_path(const char* path, FunctionRef<void()> body);

class ExpressionGuard {
public:
    // The expression of the index's first column.
    ExprState* prepare(Relation heap, Relation index, EState* executor);
    Datum evaluate(ExprState* expression, ExprContext* row, bool* is_null) const;

private:
    const char* safe_path_ = nullptr;  // null if the user may see every row
};

}  // namespace braid::index
