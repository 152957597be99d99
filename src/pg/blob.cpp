#include "pg/blob.h"

#include <algorithm>

#include "pg/space.h"

namespace braid::pg {

// Written back to front, so that each page knows the next. A page's label counts the pages after it, which
// lets a reader notice a damaged chain that loops.
BlockNumber write_blob(Relation index, Relation heap, PageType type, uint32_t generation,
                       std::span<const std::byte> bytes, Logging logging) {
    const size_t pages = std::max<size_t>(1, (bytes.size() + kBodySize - 1) / kBodySize);
    BlockNumber next = InvalidBlockNumber;
    for (size_t after = 0; after < pages; ++after) {
        const size_t start = (pages - 1 - after) * kBodySize;
        const auto part = bytes.subspan(start, std::min(kBodySize, bytes.size() - start));
        const LockedPage page = new_page(index, heap, logging);
        PageEdit edit(index, logging);
        const MutablePage image = edit.init(page, type, generation, part.size());
        std::copy(part.begin(), part.end(), image.body().begin());
        image.tag().next = std::exchange(next, page.block());
        image.tag().label = static_cast<uint32_t>(after);
        edit.commit();
    }
    return next;
}

std::vector<std::byte> read_blob(Relation index, BlockNumber first, PageType type, uint32_t generation,
                                 std::vector<BlockNumber>* blocks) {
    std::vector<std::byte> bytes;
    BlockNumber block = first;
    uint32_t remaining = 0;
    do {
        const LockedPage page = lock_page(index, block, type);
        page.expect_generation(generation);
        if (!bytes.empty() && page.tag().label != remaining - 1)
            throw corruption(index, strformat("Block %u is out of place in its chain.", block));
        bytes.insert(bytes.end(), page.body().begin(), page.body().end());
        if (blocks != nullptr)
            blocks->push_back(block);
        remaining = page.tag().label;
        block = page.tag().next;
    } while (remaining > 0 && !bytes.empty());
    return bytes;
}

}  // namespace braid::pg
