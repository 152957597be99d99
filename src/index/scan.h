// The server's index scan callbacks, over a Search.
#pragma once

#include "index/search.h"

extern "C" {
#include "access/genam.h"
}

struct IndexAmRoutine;

namespace braid::index {

void set_scan_callbacks(IndexAmRoutine& routine, bool has_bitmap_scans);

// For the top-k plan node, on a scan of one of our indexes. A goal applies from the next rescan's first row.
void set_goal(IndexScanDesc scan, const SearchGoal& goal);
const Hit& last_hit(IndexScanDesc scan);
const SearchCounts& search_counts(IndexScanDesc scan);

}  // namespace braid::index
