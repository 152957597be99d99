// Getting pages, and giving them back once no snapshot can reach them.
#pragma once

#include <span>

#include "pg/wal.h"

namespace braid::pg {

// Adds a page to the file and locks it exclusively. Give it to PageEdit::init.
LockedPage append_page(Relation index);

// The same, but reuses a retired page if one is out of every snapshot's reach.
LockedPage allocate_page(Relation index, Relation heap);

// A build has retired no page, so it only appends.
inline LockedPage new_page(Relation index, Relation heap, Logging logging) {
    return logging == Logging::deferred ? append_page(index) : allocate_page(index, heap);
}

// Starts a build. `fill` runs with no buffer locked, so it may read the catalogs.
void write_metapage(Relation index, FunctionRef<void(MutablePage)> fill);

// Call after the WAL record that unlinked the pages. They keep their contents for the scans that are still
// reading them. A crash in between only leaks them.
void retire_pages(Relation index, std::span<const BlockNumber> blocks);

// The time now, as a page that is retired records it.
uint64_t retirement_time();

// Whether a transaction that was running at that time, or a snapshot that saw it run, still keeps the pages
// that were retired then. False for 0. It also brings up to date the horizon that allocate_page goes by,
// which in VACUUM is otherwise that of its start.
bool is_held_back(Relation heap, uint64_t retired_at);

// The free space map is lost in a crash, so VACUUM offers again each retired or all-zero page that it finds.
void offer_free_pages(Relation index, std::span<const BlockNumber> blocks);

}  // namespace braid::pg
