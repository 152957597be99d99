// Fetches a table's rows by the addresses that indexes hold. A fetch from a large table waits for memory
// four times over, so a caller that knows its next rows announces them, and those waits overlap.
#pragma once

#include "pg/server.h"

extern "C" {
#include "storage/buf.h"
#include "utils/snapshot.h"
}

struct IndexFetchTableData;
struct TupleTableSlot;

namespace braid::pg {

// It calls the server directly. It must be closed, except after an error.
class RowFetcher {
public:
    RowFetcher(Relation table, Snapshot snapshot);
    void close();

    // The two steps of an announcement. Each is best taken some rows before the next.
    void expect_page(ItemPointerData tid) const;
    void expect_row(ItemPointerData tid, size_t most_bytes) const;

    // Puts the version that the snapshot sees, if any, in a slot of the table's own kind.
    bool fetch(ItemPointerData tid, TupleTableSlot* slot);

private:
    Buffer& hint_for(BlockNumber block) const;
    Buffer pin(BlockNumber block) const;

    Relation table_;
    Snapshot snapshot_;
    // Only for a table that is not a heap in shared buffers.
    IndexFetchTableData* other_fetch_ = nullptr;
};

}  // namespace braid::pg
