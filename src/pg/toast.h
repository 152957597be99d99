#pragma once

#include "pg/fence.h"

extern "C" {
#include "utils/snapshot.h"
}

struct SysScanDescData;

namespace braid::pg {

// Detoasts many values of one table. The server opens the TOAST table and its index, and starts a scan, for
// each value; this does so once. Its methods call the server directly, so they go inside pg::call.
class ToastReader {
public:
    // The scan lives in the current memory context.
    explicit ToastReader(Relation table)
        : toast_table_(table->rd_rel->reltoastrelid), memory_(CurrentMemoryContext) {}

    // As PG_DETOAST_DATUM_PACKED.
    Datum detoast(Datum value);
    void close();

private:
    void open();

    Oid toast_table_;
    MemoryContext memory_;
    Relation table_ = nullptr;
    Relation* indexes_ = nullptr;
    int index_count_ = 0;
    SysScanDescData* scan_ = nullptr;
    SnapshotData snapshot_{};
};

}  // namespace braid::pg
