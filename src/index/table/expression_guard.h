#pragma once

#include "core/base/function_ref.h"
#include "pg/server.h"

struct EState;
struct ExprContext;
struct ExprState;

namespace braid::index {

// Reranking and retraining compute an index's expression for rows that the user may have no right to see. The
// owner's functions must then not find the user's own on the search_path. Its methods fail as the server
// does.
class ExpressionGuard {
public:
    // The expression of the index's first column.
    ExprState* prepare(Relation heap, Relation index, EState* executor);
    Datum evaluate(ExprState* expression, ExprContext* row, bool* is_null) const;

private:
    void on_safe_path(FunctionRef<void()> body) const;

    const char* safe_path_ = nullptr;  // null if the user may see every row
};

}  // namespace braid::index
