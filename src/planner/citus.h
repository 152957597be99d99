#pragma once

#include "pg/fence.h"

namespace braid::planner {

// Citus keeps the table's rows in shards, and leaves the table itself and its indexes empty.
bool is_citus_table(Oid table);

}  // namespace braid::planner
