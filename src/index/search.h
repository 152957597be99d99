// One search of an index, as a cursor that can always go on to the last row.
#pragma once

#include <limits>
#include <span>

#include "index/filter/filter.h"
#include "pg/fence.h"

extern "C" {
#include "access/skey.h"
#include "utils/snapshot.h"
}

struct TIDBitmap;

namespace braid::index {

// What the top-k plan node knows and a plain Index Scan does not.
struct SearchGoal {
    // How many rows will be wanted; 0 if unknown. More may be asked for.
    size_t rows = 0;
    // No row may be overlooked.
    bool is_exact = false;
    // An exact search may leave out the rows past this distance, and then those that have none.
    float radius = std::numeric_limits<float>::infinity();
    // The caller sorts, so a row found too late for its place is given at once instead of last.
    bool takes_late_rows = false;
    // Only these rows are wanted, if not null.
    const RowSet* allowed = nullptr;
    // The share of the index's rows that the planner expects to pass the filter. It may be far off.
    double selectivity = 1;
    // A descending order starts with the rows that have no number. Others may be given too, at a cost.
    enum class Wanted { all, nulls, not_numbers } wanted = Wanted::all;
};

// For EXPLAIN ANALYZE. The counts add up over rescans.
struct SearchCounts {
    const char* strategy = "none";
    uint64_t visited = 0;
    uint64_t reranked = 0;
};

// All of it, the keys' arguments included, outlives the search.
struct SearchRequest {
    Relation index;
    Relation heap;
    Snapshot snapshot;
    // Null if any order will do. Its argument may be NULL (SK_ISNULL), and then so is every value.
    const ScanKeyData* order;
    // Conditions `first column OP argument`, all required; no argument is NULL.
    std::span<const ScanKeyData> matches;
    const Filter& filter;
    SearchGoal goal;
    SearchCounts& counts;
};

struct Hit {
    ItemPointerData tid;
    // Bit for bit what the ordering operator gives for this row.
    double value = 0;
    bool is_null = false;
    // The row may fail `matches`. The scan itself sees to rechecks of the filter.
    bool needs_recheck = false;
    // It belongs before a row that was given earlier.
    bool is_late = false;
};

// The destructor may run after a failed query, so it only frees memory. The current memory context, in
// the constructor and in next(), lasts as long as the search. No buffer lock is held between calls.
class Search {
public:
    virtual ~Search() = default;

    // Gives each row that passes `matches` and the filter once, NULLs included.
    virtual bool next(Hit& hit) = 0;
    // Adds what next() would give, and returns the count.
    virtual int64_t add_to(TIDBitmap* bitmap, bool needs_recheck);
    // Releases what the search holds of the server's. Not called after an error.
    virtual void close() {}
};

}  // namespace braid::index
