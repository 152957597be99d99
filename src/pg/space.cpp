#include "pg/space.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "pg/compat.h"
#include "pg/index_cache.h"
#include "pg/wal.h"

extern "C" {
#include "access/transam.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "storage/freespace.h"
#include "storage/indexfsm.h"
#include "storage/procarray.h"
#include "utils/snapmgr.h"
}

namespace braid::pg {
namespace {

// After a search of the map that found nothing to reuse, the next is in vain until this is out of reach.
struct OldestRetirement {
    FullTransactionId retired_at = InvalidFullTransactionId;
};

// Generic WAL raises no recovery conflict. B-tree's page reuse record touches no page, and cancels just the
// standby snapshots that could still reach this one.
void log_reuse(Relation index, BlockNumber block, FullTransactionId retired_at) {
    if (!RelationNeedsWAL(index) || !XLogStandbyInfoActive())
        return;
    xl_btree_reuse_page record = compat::reuse_record(index, block, retired_at);
    call([&] {
        XLogBeginInsert();
        XLogRegisterData(reinterpret_cast<char*>(&record), SizeOfBtreeReusePage);
        XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
    });
}

// The map is only a hint, so the page may be in use, even locked by our own caller: never wait for it.
std::optional<LockedPage> try_lock(Relation index, BlockNumber block) {
    const Buffer buffer = call(ReadBuffer, index, block);
    if (call(ConditionalLockBuffer, buffer))
        return LockedPage(index, buffer, block);
    call(ReleaseBuffer, buffer);
    return std::nullopt;
}

}  // namespace

LockedPage append_page(Relation index) {
    const Buffer buffer = call(compat::extend_or_unlock, index);
    return {index, buffer, BufferGetBlockNumber(buffer)};
}

LockedPage allocate_page(Relation index, Relation heap) {
    const auto is_out_of_reach = [&](FullTransactionId retired_at) {
        return call(GlobalVisCheckRemovableFullXid, heap, retired_at);
    };
    const auto waiting_for = cached_for<OldestRetirement>(index);
    if (FullTransactionIdIsValid(waiting_for->retired_at) && !is_out_of_reach(waiting_for->retired_at))
        return append_page(index);
    *waiting_for = {};

    std::vector<BlockNumber> still_reachable;
    OldestRetirement oldest;
    for (BlockNumber block = 0; (block = call(GetFreeIndexPage, index)) != InvalidBlockNumber;) {
        check_interrupts();
        std::optional<LockedPage> page = try_lock(index, block);
        if (!page || (!page->is_new() && page->tag().retired_at == 0))
            continue;
        if (!page->is_new()) {
            const FullTransactionId retired_at = FullTransactionIdFromU64(page->tag().retired_at);
            if (!is_out_of_reach(retired_at)) {
                if (still_reachable.empty() || FullTransactionIdPrecedes(retired_at, oldest.retired_at))
                    oldest.retired_at = retired_at;
                still_reachable.push_back(block);
                continue;
            }
            log_reuse(index, block, retired_at);
        }
        // Vacuuming the map would send the next search back to its start, over these same pages.
        for (const BlockNumber passed : still_reachable)
            call(RecordFreeIndexPage, index, passed);
        return std::move(*page);
    }
    *waiting_for = oldest;
    offer_free_pages(index, still_reachable);
    return append_page(index);
}

void write_metapage(Relation index, FunctionRef<void(MutablePage)> fill) {
    PGAlignedBlock image;
    fill(MutablePage(image.data));
    const LockedPage page = append_page(index);
    PageEdit edit(index, Logging::deferred);
    std::memcpy(edit.modify(page).data(), image.data, BLCKSZ);
    edit.commit();
}

void retire_pages(Relation index, std::span<const BlockNumber> blocks) {
    const uint64_t now = retirement_time();
    for (const BlockNumber block : blocks) {
        const LockedPage page = lock_any_page(index, block, Lock::exclusive);
        if (page.is_new())
            continue;
        PageEdit edit(index);
        edit.modify(page).tag().retired_at = now;
        edit.commit();
    }
    offer_free_pages(index, blocks);
}

uint64_t retirement_time() {
    return U64FromFullTransactionId(call(ReadNextFullTransactionId));
}

bool is_held_back(Relation heap, uint64_t retired_at) {
    call(GetOldestNonRemovableTransactionId, heap);
    // It asks of the ID before, since on an idle server the next one stays in reach until it has been used.
    return retired_at != 0 &&
           !call(GlobalVisCheckRemovableFullXid, heap, FullTransactionIdFromU64(retired_at - 1));
}

void offer_free_pages(Relation index, std::span<const BlockNumber> blocks) {
    if (blocks.empty())
        return;
    for (const BlockNumber block : blocks)
        call(RecordFreeIndexPage, index, block);
    const auto [first, last] = std::minmax_element(blocks.begin(), blocks.end());
    call(FreeSpaceMapVacuumRange, index, *first, *last + 1);
}

}  // namespace braid::pg
