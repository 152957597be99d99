#include "pg/toast.h"

#include <span>

#include "pg/compat.h"

extern "C" {
#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/toast_internals.h"
#include "catalog/pg_am_d.h"
#include "utils/fmgroids.h"
}

namespace braid::pg {
namespace {

enum ChunkColumn : AttrNumber { kValueId = 1, kChunkNumber, kChunkData };

}  // namespace

void ToastReader::open() {
    table_ = table_open(toast_table_, AccessShareLock);
    // Another table access method may lay its chunks out otherwise.
    if (table_->rd_rel->relam != HEAP_TABLE_AM_OID)
        return;
    const int valid = toast_open_indexes(table_, AccessShareLock, &indexes_, &index_count_);
    BRAID_INIT_TOAST_SNAPSHOT(snapshot_);
    scan_ = compat::begin_index_scan(table_, indexes_[valid], &snapshot_, 1, 0);
    fetcher_.emplace(table_, &snapshot_);
    slot_ = table_slot_create(table_, nullptr);
}

ToastReader::Chunks ToastReader::find(Datum value) {
    if (value == 0 || !VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
        return {};
    varatt_external pointer;
    std::memcpy(&pointer, VARDATA_EXTERNAL(DatumGetPointer(value)), sizeof pointer);
    const size_t size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
    if (pointer.va_toastrelid != toast_table_ || VARATT_EXTERNAL_IS_COMPRESSED(pointer) ||
        size > kMostChunks * TOAST_MAX_CHUNK_SIZE)
        return {};
    if (pointer.va_valueid == expected_.value)
        return expected_;

    MemoryContext caller_memory = MemoryContextSwitchTo(memory_);
    if (table_ == nullptr)
        open();
    Chunks chunks{pointer.va_valueid, size, 0, {}};
    if (scan_ != nullptr) {
        ScanKeyData key;
        ScanKeyInit(&key, kValueId, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(chunks.value));
        index_rescan(scan_, &key, 1, nullptr, 0);
        while (chunks.count * TOAST_MAX_CHUNK_SIZE < size) {
            const ItemPointerData* tid = index_getnext_tid(scan_, ForwardScanDirection);
            if (tid == nullptr)
                break;
            fetcher_->expect_page(*tid);
            chunks.tids[chunks.count++] = *tid;
        }
        // Drops the scan's pin, for which VACUUM would wait as long as a cursor stays open.
        index_rescan(scan_, &key, 1, nullptr, 0);
    }
    MemoryContextSwitchTo(caller_memory);
    return chunks;
}

// The index is no longer pinned, so each chunk is checked to be the one that it named.
varlena* ToastReader::join(const Chunks& chunks) {
    auto* whole = static_cast<varlena*>(palloc(VARHDRSZ + chunks.size));
    SET_VARSIZE(whole, VARHDRSZ + chunks.size);
    size_t filled = 0;
    for (size_t number = 0; number < chunks.count && fetcher_->fetch(chunks.tids[number], slot_); ++number) {
        slot_getallattrs(slot_);
        const Datum* columns = slot_->tts_values;
        const char* data = DatumGetPointer(columns[kChunkData - 1]);
        if (DatumGetObjectId(columns[kValueId - 1]) != chunks.value ||
            DatumGetInt32(columns[kChunkNumber - 1]) != static_cast<int32>(number) ||
            slot_->tts_isnull[kChunkData - 1] || VARATT_IS_EXTERNAL(data) || VARATT_IS_COMPRESSED(data) ||
            VARSIZE_ANY_EXHDR(data) > chunks.size - filled)
            break;
        std::memcpy(VARDATA(whole) + filled, VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
        filled += VARSIZE_ANY_EXHDR(data);
    }
    return filled == chunks.size ? whole : nullptr;
}

// Whatever is out of the ordinary, damage included, is left to the server.
Datum ToastReader::detoast(Datum value, Datum next) {
    if (const Chunks chunks = find(value); chunks.count > 0) {
        for (const ItemPointerData tid : std::span(chunks.tids).first(chunks.count))
            fetcher_->expect_row(tid, BLCKSZ);
        expected_ = find(next);
        if (varlena* whole = join(chunks))
            return PointerGetDatum(whole);
    }
    return PointerGetDatum(PG_DETOAST_DATUM_PACKED(value));
}

void ToastReader::close() {
    if (scan_ != nullptr) {
        ExecDropSingleTupleTableSlot(slot_);
        fetcher_->close();
        index_endscan(scan_);
        toast_close_indexes(indexes_, index_count_, AccessShareLock);
    }
    if (table_ != nullptr)
        table_close(table_, AccessShareLock);
}

}  // namespace braid::pg
