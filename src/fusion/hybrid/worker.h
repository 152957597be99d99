// Runs one side of a hybrid search in a parallel worker, where that has measured faster.
#pragma once

#include <span>

#include "fusion/hybrid/ranking.h"
#include "fusion/hybrid/statement.h"

namespace braid::fusion {

// Runs two statements of this server, whose columns have these types. The rows are the same either way.
BySide<Rows> run_both_sides(const BySide<const Statement*>& statements, std::span<const Oid> types,
                            FunctionRef<bool()> is_parallel_safe);

}  // namespace braid::fusion
