// Reading a shared buffer with no pin and no lock, for data that only guides a search.
#pragma once

#include <atomic>

#include "core/base/prefetch.h"
#include "pg/compat.h"

namespace braid::pg {

// Read from page(), then ask holds(): if it says no, the bytes were some other page's.
// `buffer` must be a shared one, which is to say positive.
class BufferPeek {
public:
    explicit BufferPeek(Relation relation) : file_(compat::file_of(relation)) {}

    static const std::byte* page(Buffer buffer) {
        return reinterpret_cast<const std::byte*>(BufferBlocks) + static_cast<size_t>(buffer - 1) * BLCKSZ;
    }
    static void prefetch_header(Buffer buffer) { prefetch(GetBufferDescriptor(buffer - 1)); }

    bool holds(Buffer buffer, BlockNumber block) const {
        std::atomic_thread_fence(std::memory_order_acquire);
        BufferDesc& header = *GetBufferDescriptor(buffer - 1);
        return header.tag.blockNum == block && compat::tag_is_of(header.tag, file_) &&
               header.tag.forkNum == MAIN_FORKNUM && (pg_atomic_read_u32(&header.state) & BM_VALID) != 0;
    }

private:
    std::decay_t<decltype(compat::file_of(nullptr))> file_;
};

}  // namespace braid::pg
