#pragma once

#include <vector>

#include "pg/fence.h"

struct IndexInfo;

namespace braid::index {

// Shows a build the first column of rows from all over the table, until `take` has accepted `count` of them
// or the table has no more to offer. A value may be toasted, and is not NULL; what `take` allocates in the
// current memory context is freed after it. Returns about how many rows in the whole table are not NULL.
double sample_table(Relation heap, Relation index, IndexInfo* info, size_t count,
                    FunctionRef<bool(Datum)> take);

// The addresses of such rows, in random order.
std::vector<ItemPointerData> sample_addresses(Relation heap, Relation index, IndexInfo* info, size_t count);

}  // namespace braid::index
