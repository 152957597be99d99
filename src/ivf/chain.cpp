#include "ivf/chain.h"

#include <optional>

namespace braid::ivf {
namespace {

using Chains = Chain[kChainsPerPage];

// An insert passes at most so many full pages on its way to the room that VACUUM made.
constexpr uint32_t kMostSkipped = 64;

}  // namespace

pg::LockedPage List::lock_holder(pg::Lock lock) const {
    pg::LockedPage page =
        pg::lock_page(index_, holder_, generation_ == kNoGeneration ? kMetaPage : kDirectoryPage, lock);
    page.expect_generation(generation_);
    return page;
}

Chain List::chain() const {
    return lock_holder(pg::Lock::share).as<Chains>()[slot_];
}

void List::check(const pg::LockedPage& page) const {
    page.expect(kListPage);
    page.expect_generation(generation_);
    const auto& header = page.as<ListHeader>();
    if (page.body().size() != pg::kBodySize || header.list != number_ || header.rows > layout_.capacity())
        throw pg::corruption(index_,
                             strformat("Block %u is not a valid page of list %u.", page.block(), number_));
}

void List::check_position(const pg::LockedPage& page, uint32_t position) const {
    check(page);
    if (page.tag().label != position)
        throw pg::corruption(index_,
                             strformat("Block %u is out of place in list %u.", page.block(), number_));
}

// A writer may hold the metapage's lock, and would wait for itself if a damaged link led there.
pg::LockedPage List::lock_to_write(BlockNumber block) const {
    if (block == pg::kMetaBlock || block == InvalidBlockNumber)
        throw pg::corruption(index_, strformat("List %u has a link to block %u.", number_, block));
    pg::LockedPage page = pg::lock_any_page(index_, block, pg::Lock::exclusive);
    check(page);
    return page;
}

pg::LockedPage List::lock(BlockNumber block, uint32_t position, Buffer recent) const {
    pg::LockedPage page = pg::lock_any_page(index_, block, pg::Lock::share, recent);
    check_position(page, position);
    return page;
}

void List::walk(FunctionRef<void(const pg::LockedPage&)> visit, uint32_t most_pages) const {
    uint32_t position = 0;
    for (BlockNumber block = chain().head; block != InvalidBlockNumber && position < most_pages; ++position) {
        check_interrupts();
        const pg::LockedPage page = lock(block, position);
        visit(page);
        block = page.tag().next;
    }
}

// Takes as many records from the front as fit.
void List::fill(pg::MutablePage page, std::span<const std::byte* const>& records) const {
    for (uint32_t& rows = page.as<ListHeader>().rows; rows < layout_.capacity() && !records.empty(); ++rows) {
        layout_.put(block_of(page), rows, records.front());
        records = records.subspan(1);
    }
}

// Links a page after `tail`, or as the head. Returns it locked; or the head that another writer made first.
pg::LockedPage List::add_page(const Writer& writer, const pg::LockedPage* tail,
                              std::span<const std::byte* const>& records) const {
    // Behind a tail, the holder is locked last: it is shared by many lists, and the allocation may be slow.
    std::optional<pg::LockedPage> holder;
    if (tail == nullptr) {
        holder = lock_holder(pg::Lock::exclusive);
        if (const BlockNumber head = holder->as<Chains>()[slot_].head; head != InvalidBlockNumber) {
            holder.reset();
            return lock_to_write(head);
        }
    }
    pg::LockedPage page = writer.new_page();
    pg::PageEdit edit(index_, writer.logging);
    if (tail != nullptr)
        edit.modify(*tail).tag().next = page.block();
    const pg::MutablePage image = edit.init(page, kListPage, generation_, pg::kBodySize);
    image.tag().label = tail != nullptr ? tail->tag().label + 1 : 0;
    image.as<ListHeader>().list = number_;
    fill(image, records);

    if (!holder)
        holder = lock_holder(pg::Lock::exclusive);
    Chain& chain = edit.modify(*holder).as<Chains>()[slot_];
    if (tail == nullptr)
        chain.head = page.block();
    if (chain.open == chain.tail)
        chain.open = page.block();
    chain.tail = page.block();
    edit.commit();
    return page;
}

uint32_t List::append(const Writer& writer, std::span<const std::byte* const> records) const {
    const BlockNumber open = chain().open;
    pg::LockedPage page =
        open == InvalidBlockNumber ? add_page(writer, nullptr, records) : lock_to_write(open);
    uint32_t skipped = 0;
    while (!records.empty()) {
        const BlockNumber next = page.tag().next;
        if (page.as<ListHeader>().rows < layout_.capacity()) {
            pg::PageEdit edit(index_, writer.logging);
            fill(edit.modify(page), records);
            edit.commit();
        } else if (next == InvalidBlockNumber) {
            page = add_page(writer, &page, records);
        } else if (++skipped <= kMostSkipped) {
            const uint32_t position = page.tag().label + 1;
            page.release();
            page = lock_to_write(next);
            check_position(page, position);
        } else {
            page.release();
            set_open(writer, next);
            page = lock_to_write(chain().tail);
            skipped = 0;
        }
    }
    const uint32_t position = page.tag().label;
    page.release();
    if (skipped > 0)
        set_open(writer, page.block());
    return position;
}

void List::set_open(const Writer& writer, BlockNumber block) const {
    const pg::LockedPage holder = lock_holder(pg::Lock::exclusive);
    if (holder.as<Chains>()[slot_].open == block)
        return;
    pg::PageEdit edit(index_, writer.logging);
    edit.modify(holder).as<Chains>()[slot_].open = block;
    edit.commit();
}

}  // namespace braid::ivf
