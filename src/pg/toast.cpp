#include "pg/toast.h"

#include "pg/compat.h"

extern "C" {
#include "access/detoast.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "catalog/pg_am_d.h"
#include "utils/fmgroids.h"
}

namespace braid::pg {
namespace {

enum ChunkColumn : AttrNumber { kValueId = 1, kChunkNumber, kChunkData };

}  // namespace

void ToastReader::open() {
    MemoryContext caller_memory = MemoryContextSwitchTo(memory_);
    table_ = table_open(toast_table_, AccessShareLock);
    // Another table access method may lay its chunks out otherwise.
    if (table_->rd_rel->relam == HEAP_TABLE_AM_OID) {
        const int valid = toast_open_indexes(table_, AccessShareLock, &indexes_, &index_count_);
        ScanKeyData key;
        ScanKeyInit(&key, kValueId, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(InvalidOid));
        BRAID_INIT_TOAST_SNAPSHOT(snapshot_);
        scan_ = systable_beginscan_ordered(table_, indexes_[valid], &snapshot_, 1, &key);
    }
    MemoryContextSwitchTo(caller_memory);
}

// Whatever is out of the ordinary, damage included, is left to the server.
Datum ToastReader::detoast(Datum value) {
    const auto by_server = [&] { return PointerGetDatum(PG_DETOAST_DATUM_PACKED(value)); };
    if (!VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(value)))
        return by_server();
    varatt_external pointer;
    std::memcpy(&pointer, VARDATA_EXTERNAL(DatumGetPointer(value)), sizeof pointer);
    if (pointer.va_toastrelid != toast_table_ || VARATT_EXTERNAL_IS_COMPRESSED(pointer))
        return by_server();
    if (table_ == nullptr)
        open();
    if (scan_ == nullptr)
        return by_server();

    const size_t size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
    auto* whole = static_cast<varlena*>(palloc(VARHDRSZ + size));
    SET_VARSIZE(whole, VARHDRSZ + size);
    MemoryContext caller_memory = MemoryContextSwitchTo(memory_);
    ScanKeyData key = scan_->iscan->keyData[0];
    key.sk_argument = ObjectIdGetDatum(pointer.va_valueid);
    index_rescan(scan_->iscan, &key, 1, nullptr, 0);
    size_t filled = 0;
    for (int32 number = 0; filled < size; ++number) {
        HeapTuple chunk = systable_getnext_ordered(scan_, ForwardScanDirection);
        bool is_null = false;
        if (chunk == nullptr ||
            DatumGetInt32(fastgetattr(chunk, kChunkNumber, table_->rd_att, &is_null)) != number)
            break;
        const char* data = DatumGetPointer(fastgetattr(chunk, kChunkData, table_->rd_att, &is_null));
        if (is_null || VARATT_IS_EXTERNAL(data) || VARATT_IS_COMPRESSED(data) ||
            VARSIZE_ANY_EXHDR(data) > size - filled)
            break;
        std::memcpy(VARDATA(whole) + filled, VARDATA_ANY(data), VARSIZE_ANY_EXHDR(data));
        filled += VARSIZE_ANY_EXHDR(data);
    }
    MemoryContextSwitchTo(caller_memory);
    return filled == size ? PointerGetDatum(whole) : by_server();
}

void ToastReader::close() {
    if (scan_ != nullptr) {
        systable_endscan_ordered(scan_);
        toast_close_indexes(indexes_, index_count_, AccessShareLock);
    }
    if (table_ != nullptr)
        table_close(table_, AccessShareLock);
}

}  // namespace braid::pg
