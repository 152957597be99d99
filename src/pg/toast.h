#pragma once

#include <array>
#include <optional>

#include "pg/row_fetcher.h"

struct IndexScanDescData;

namespace braid::pg {

// Detoasts many values of one table. The server opens the TOAST table and its index, and starts a scan, for
// each value; this does so once. Its methods call the server directly, so they go inside pg::call.
class ToastReader {
public:
    // The scan lives in the current memory context.
    explicit ToastReader(Relation table)
        : toast_table_(table->rd_rel->reltoastrelid), memory_(CurrentMemoryContext) {}

    // As PG_DETOAST_DATUM_PACKED. `next` is the value that will probably be asked for after it, or 0: finding
    // its chunks fills the wait for this one's.
    Datum detoast(Datum value, Datum next = 0);
    void close();

private:
    // Enough for the longest vector.
    static constexpr size_t kMostChunks = 40;

    struct Chunks {
        Oid value = InvalidOid;
        size_t size = 0;
        size_t count = 0;
        std::array<ItemPointerData, kMostChunks> tids;
    };

    void open();
    // No chunks, if the value is not of the kind that this class reads.
    Chunks find(Datum value);
    varlena* join(const Chunks& chunks);

    Oid toast_table_;
    MemoryContext memory_;
    Relation table_ = nullptr;
    Relation* indexes_ = nullptr;
    int index_count_ = 0;
    IndexScanDescData* scan_ = nullptr;
    SnapshotData snapshot_{};
    std::optional<RowFetcher> fetcher_;
    TupleTableSlot* slot_ = nullptr;
    Chunks expected_;
};

}  // namespace braid::pg
