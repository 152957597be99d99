// Reading and appending to one list's chain of pages.
#pragma once

#include <span>

#include "core/lists/layout.h"
#include "ivf/format.h"
#include "pg/space.h"

namespace braid::ivf {

inline lists::RowAddress address_of(ItemPointerData tid) {
    return {{tid.ip_blkid.bi_hi, tid.ip_blkid.bi_lo, tid.ip_posid}};
}

inline ItemPointerData tid_of(lists::RowAddress address) {
    return {{address.parts[0], address.parts[1]}, address.parts[2]};
}

inline const std::byte* block_of(const pg::PageView& page) {
    return page.body().data() + sizeof(ListHeader);
}

inline std::byte* block_of(const pg::MutablePage& page) {
    return page.body().data() + sizeof(ListHeader);
}

inline std::span<const lists::RowAddress> addresses_in(const pg::PageView& page,
                                                       const lists::BlockLayout& layout) {
    return {layout.addresses(block_of(page)), page.as<ListHeader>().rows};
}

// Where an index's new pages come from, and how changes are logged.
struct Writer {
    Relation index;
    Relation heap;
    pg::Logging logging = pg::Logging::immediate;

    pg::LockedPage new_page() const { return pg::new_page(index, heap, logging); }
};

// One list. Its Chain is the `slot`th at the start of the page `holder`.
class List {
public:
    List(Relation index, uint32_t generation, uint32_t number, const lists::BlockLayout& layout,
         BlockNumber holder, size_t slot)
        : index_(index),
          generation_(generation),
          number_(number),
          layout_(layout),
          holder_(holder),
          slot_(slot) {}

    const lists::BlockLayout& layout() const { return layout_; }
    Chain chain() const;

    // Raises a corruption error unless the page is one of this list's.
    void check(const pg::LockedPage& page) const;
    pg::LockedPage lock(BlockNumber block, uint32_t position, Buffer recent = InvalidBuffer) const;
    // Visits each page under a share lock. Cancellable.
    void walk(FunctionRef<void(const pg::LockedPage&)> visit, uint32_t most_pages = UINT32_MAX) const;

    // Returns the position of the last page that it wrote to. Safe beside other writers.
    uint32_t append(const Writer& writer, std::span<const std::byte* const> records) const;
    void set_open(const Writer& writer, BlockNumber block) const;

private:
    pg::LockedPage lock_holder(pg::Lock lock) const;
    pg::LockedPage lock_to_write(BlockNumber block) const;
    void check_position(const pg::LockedPage& page, uint32_t position) const;
    void fill(pg::MutablePage page, std::span<const std::byte* const>& records) const;
    pg::LockedPage add_page(const Writer& writer, const pg::LockedPage* tail,
                            std::span<const std::byte* const>& records) const;

    Relation index_;
    uint32_t generation_;
    uint32_t number_;
    const lists::BlockLayout& layout_;
    BlockNumber holder_;
    size_t slot_;
};

}  // namespace braid::ivf
