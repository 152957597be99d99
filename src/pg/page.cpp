#include "pg/page.h"

#include "pg/compat.h"
#include "pg/test_point.h"

extern "C" {
#include "pgstat.h"
}

namespace braid::pg {
bool pin_recent(Relation index, BlockNumber block, Buffer recent) {
    if (recent <= InvalidBuffer || !ReadRecentBuffer(compat::file_of(index), MAIN_FORKNUM, block, recent))
        return false;
    // ReadRecentBuffer can pin without raising the usage count, and a page only ever read that way would
    // be evicted however hot. A cooling page goes the long way, which warms it.
    const uint32 state = pg_atomic_read_u32(&GetBufferDescriptor(recent - 1)->state);
    if (BUF_STATE_GET_USAGECOUNT(state) <= 1) {
        ReleaseBuffer(recent);
        return false;
    }
    // Nor does it count the read, for the statistics or for VACUUM's throttle.
    pgstat_count_buffer_read(index);
    pgstat_count_buffer_hit(index);
    if (VacuumCostActive)
        VacuumCostBalance += VacuumCostPageHit;
    return true;
}

void MutablePage::init(PageType type, uint32_t generation, size_t body_size) const {
    PageInit(reinterpret_cast<Page>(data()), BLCKSZ, 0);
    tag() = {kPageMagic, type, generation, InvalidBlockNumber, 0, 0};
    resize_body(body_size);
}

LockedPage& LockedPage::operator=(LockedPage&& other) noexcept {
    release();
    PageView::operator=(other);
    index_ = other.index_;
    buffer_ = std::exchange(other.buffer_, InvalidBuffer);
    block_ = other.block_;
    return *this;
}

void LockedPage::expect_generation(uint32_t generation) const {
    if (tag().generation != generation)
        throw corruption(index_, strformat("Block %u is of generation %u, but %u was expected.", block_,
                                           tag().generation, generation));
}

void LockedPage::reject(PageType expected) const {
    if (tag().magic == kPageMagic && tag().type.kind == expected.kind &&
        tag().type.version != expected.version)
        throw corruption(index_, strformat("Block %u has format version %d, but this release reads %d.",
                                           block_, tag().type.version, expected.version));
    throw corruption(index_, strformat("Block %u is not a valid page of kind %d.", block_, expected.kind));
}

LockedPage lock_any_page(Relation index, BlockNumber block, Lock lock, Buffer recent,
                         BufferAccessStrategy strategy) try {
    test_point("page");
    // The server takes this number as a request to extend the file.
    if (block == InvalidBlockNumber)
        throw corruption(index, "A link leads to no block.");
    const Buffer buffer = call([&] {
        const Buffer pinned = pin_recent(index, block, recent)
                                  ? recent
                                  : ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
        LockBuffer(pinned, static_cast<int>(lock));
        return pinned;
    });
    return {index, buffer, block};
} catch (const ServerError&) {
    if (block >= page_count(index))
        throw corruption(index, strformat("A link leads to block %u, past the end of the file.", block));
    throw;
}

BlockNumber page_count(Relation index) {
    return call(RelationGetNumberOfBlocksInFork, index, MAIN_FORKNUM);
}

}  // namespace braid::pg
