#include "pg/row_fetcher.h"

#include <algorithm>
#include <bit>

#include "core/base/prefetch.h"
#include "pg/page.h"
#include "pg/peek.h"

extern "C" {
#include "access/heapam.h"
#include "access/tableam.h"
#include "executor/tuptable.h"
#include "utils/memutils.h"
}

namespace braid::pg {
namespace {

constexpr size_t kMostHints = size_t{1} << 20;

// Where the backend last saw the pages of all tables. A hint is checked when it is used, so none goes stale.
Buffer* hints = nullptr;
size_t hint_mask = 0;

void allocate_hints() {
    const size_t count = std::min(std::bit_ceil(static_cast<size_t>(NBuffers)), kMostHints);
    // Unlike palloc0, this touches no memory until it is used.
    hints = static_cast<Buffer*>(calloc(count, sizeof(Buffer)));
    if (hints == nullptr)
        ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory"));
    hint_mask = count - 1;
}

const ItemIdData* line_pointer(Buffer buffer, OffsetNumber offset) {
    return reinterpret_cast<const PageHeaderData*>(BufferPeek::page(buffer))->pd_linp +
           std::clamp<int>(offset, 1, MaxHeapTuplesPerPage) - 1;
}

}  // namespace

RowFetcher::RowFetcher(Relation table, Snapshot snapshot) : table_(table), snapshot_(snapshot) {
    if (table->rd_tableam != GetHeapamTableAmRoutine() || RelationUsesLocalBuffers(table))
        other_fetch_ = table_index_fetch_begin(table);
    else if (hints == nullptr)
        allocate_hints();
}

void RowFetcher::close() {
    if (other_fetch_ != nullptr)
        table_index_fetch_end(std::exchange(other_fetch_, nullptr));
}

Buffer& RowFetcher::hint_for(BlockNumber block) const {
    return hints[(block + size_t{RelationGetRelid(table_)} * 0x9E3779B1) & hint_mask];
}

void RowFetcher::expect_page(ItemPointerData tid) const {
    if (other_fetch_ != nullptr)
        return;
    const BlockNumber block = ItemPointerGetBlockNumber(&tid);
    Buffer& hint = hint_for(block);
    // This also starts to read a page that is in no buffer.
    if (hint == InvalidBuffer)
        hint = PrefetchBuffer(table_, MAIN_FORKNUM, block).recent_buffer;
    if (hint != InvalidBuffer) {
        BufferPeek::prefetch_header(hint);
        prefetch(BufferPeek::page(hint));
        prefetch(line_pointer(hint, tid.ip_posid));
    }
}

// With no pin the line pointer may be of any page, which makes the prefetch useless and no worse.
void RowFetcher::expect_row(ItemPointerData tid, size_t most_bytes) const {
    const Buffer hint = other_fetch_ == nullptr ? hint_for(ItemPointerGetBlockNumber(&tid)) : InvalidBuffer;
    if (hint == InvalidBuffer)
        return;
    const ItemIdData line = *line_pointer(hint, tid.ip_posid);
    prefetch(BufferPeek::page(hint) + line.lp_off, std::min<size_t>(line.lp_len, most_bytes));
}

Buffer RowFetcher::pin(BlockNumber block) const {
    Buffer& hint = hint_for(block);
    if (!pin_recent(table_, block, hint))
        hint = ReadBuffer(table_, block);
    return hint;
}

bool RowFetcher::fetch(ItemPointerData tid, TupleTableSlot* slot) {
    if (other_fetch_ != nullptr) {
        bool has_more_versions = false;
        return table_index_fetch_tuple(other_fetch_, &tid, snapshot_, slot, &has_more_versions, nullptr);
    }
    // The slot's own header is about to be written over.
    ExecClearTuple(slot);
    HeapTuple tuple = &reinterpret_cast<BufferHeapTupleTableSlot*>(slot)->base.tupdata;
    const Buffer buffer = pin(ItemPointerGetBlockNumber(&tid));
    heap_page_prune_opt(table_, buffer);
    LockBuffer(buffer, BUFFER_LOCK_SHARE);
    const bool is_visible = heap_hot_search_buffer(&tid, table_, buffer, snapshot_, tuple, nullptr, true);
    LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
    if (!is_visible) {
        ReleaseBuffer(buffer);
        return false;
    }
    tuple->t_self = tid;
    ExecStorePinnedBufferHeapTuple(tuple, slot, buffer);
    return true;
}

}  // namespace braid::pg
