#include "index/filter/tree.h"

#include <algorithm>
#include <vector>

#include "pg/space.h"

namespace braid::index {
namespace {

using Key = FilterTree::Key;

// An inner page is an array of these, in order. The first one's range starts where the page's own does.
struct Child {
    Key start;
    BlockNumber block;
    uint32_t unused = 0;
};

// 0 for a leaf.
uint32_t level_of(pg::PageView page) {
    return page.tag().label;
}

std::span<const Child> children_of(pg::PageView page) {
    return {&page.as<Child>(), page.body().size() / sizeof(Child)};
}

size_t position_for(pg::PageView page, Key key) {
    const std::span<const Child> later = children_of(page).subspan(1);
    return std::ranges::upper_bound(later, key, {}, &Child::start) - later.begin();
}

// What a page keeps when it splits under rows that come in order. The rest of it is for updates.
size_t nearly_all(size_t count) {
    return count * 9 / 10;
}

void insert_bytes(pg::MutablePage page, size_t offset, std::span<const std::byte> bytes) {
    page.resize_body(page.body().size() + bytes.size());
    const std::span<std::byte> rest = page.body().subspan(offset);
    std::shift_right(rest.begin(), rest.end(), std::ssize(bytes));
    std::ranges::copy(bytes, rest.begin());
}

template <class T>
void append(pg::MutablePage page, const T& value) {
    insert_bytes(page, page.body().size(), std::as_bytes(std::span(&value, 1)));
}

void fill(pg::PageEdit& edit, const pg::LockedPage& page, uint32_t level, std::span<const std::byte> body) {
    const pg::MutablePage image = edit.init(page, kFilterTreePage, 0, 0);
    image.tag().label = level;
    insert_bytes(image, 0, body);
}

Error out_of_place(Relation index, BlockNumber block) {
    return pg::corruption(index, strformat("Block %u is out of place in the filter tree.", block));
}

}  // namespace

FilterTree::FilterTree(Relation index, pg::Logging logging)
    : index_(index), logging_(logging), filter_width_(filter_width(index)) {
    if (belongs_in(index))
        root_ = pg::lock_any_page(index, pg::kMetaBlock, pg::Lock::share).tag().next;
}

bool FilterTree::belongs_in(Relation index) {
    return IndexRelationGetNumberOfKeyAttributes(index) > 1 && method_of(index)->traits().is_approximate;
}

// Reading

pg::LockedPage FilterTree::lock(BlockNumber block, pg::Lock mode) const {
    pg::LockedPage page = pg::lock_page(index_, block, kFilterTreePage, mode);
    if (page.tag().retired_at != 0 || (level_of(page) > 0 && children_of(page).empty()))
        throw pg::corruption(index_,
                             strformat("Block %u of the filter tree is free, or has no children.", block));
    return page;
}

pg::LockedPage FilterTree::lock_child(const pg::LockedPage& parent, size_t position, pg::Lock mode) const {
    const BlockNumber block = children_of(parent)[position].block;
    if (block != root_ && block != parent.block()) {
        pg::LockedPage child = lock(block, mode);
        if (level_of(child) + 1 == level_of(parent))
            return child;
    }
    throw out_of_place(index_, block);
}

FilterTree::Found FilterTree::find(Key key, pg::Lock mode) const {
    Found found{lock(root_, pg::Lock::share), {}};
    pg::LockedPage& page = found.leaf;
    if (level_of(page) == 0 && mode == pg::Lock::exclusive) {
        page.release();
        page = lock(root_, mode);
    }
    while (level_of(page) > 0) {
        const size_t position = position_for(page, key);
        if (position + 1 < children_of(page).size())
            found.next = children_of(page)[position + 1].start;
        page = lock_child(page, position, level_of(page) == 1 ? mode : pg::Lock::share);
    }
    return found;
}

std::optional<Key> FilterTree::read(Key key, FunctionRef<void(const FilterLeaf&)> visit) const {
    check_interrupts();
    const Found found = find(key, pg::Lock::share);
    visit(FilterLeaf(found.leaf, filter_width_));
    return found.next;
}

Key FilterTree::key_of(const FilterLeaf& leaf, size_t position) const {
    return {FilterGroups(index_)(leaf.filter_bytes(position)), pg::tid_number(leaf[position].tid)};
}

// Adding

bool FilterTree::is_full(const pg::LockedPage& page) const {
    const size_t item = level_of(page) > 0 ? sizeof(Child) : FilterLeaf(page, filter_width_).stride();
    return page.body().size() + item > pg::kBodySize;
}

void FilterTree::add(ListedRow row, std::span<const std::byte> filter_bytes) {
    if (filter_width_ == 0)
        return;
    if (!exists())
        plant();
    const Key key{FilterGroups(index_)(filter_bytes.data()), pg::tid_number(row.tid)};
    for (;; make_room(key)) {
        const pg::LockedPage leaf = find(key, pg::Lock::exclusive).leaf;
        if (is_full(leaf))
            continue;
        pg::PageEdit edit(index_, logging_);
        const pg::MutablePage image = edit.modify(leaf);
        insert_bytes(image, image.body().size(), filter_bytes);
        append(image, row.tid);
        append(image, row.place);
        edit.commit();
        return;
    }
}

void FilterTree::plant() {
    const pg::LockedPage metapage = pg::lock_any_page(index_, pg::kMetaBlock, pg::Lock::exclusive);
    root_ = metapage.tag().next;
    if (exists())
        return;
    const pg::LockedPage root = pg::append_page(index_);
    pg::PageEdit edit(index_, logging_);
    root_ = edit.modify(metapage).tag().next = root.block();
    fill(edit, root, 0, {});
    edit.commit();
}

// Call before any other page joins the edit, as replay locks them in that order.
pg::LockedPage FilterTree::take_page(const pg::LockedPage& root, pg::PageEdit& edit) const {
    if (root.tag().next == InvalidBlockNumber)
        return pg::append_page(index_);
    if (root.tag().next == root.block())
        throw pg::corruption(index_, "The filter tree's root is in its chain of free pages.");
    pg::LockedPage page = lock(root.tag().next, pg::Lock::exclusive);
    edit.modify(root).tag().next = page.tag().next;
    return page;
}

// Splits the highest full page on the way to `key`, so that its parent is sure to have room.
void FilterTree::make_room(Key key) const {
    check_interrupts();
    const pg::LockedPage root = lock(root_, pg::Lock::exclusive);
    if (is_full(root))
        return deepen(root);
    std::optional<pg::LockedPage> below_root;
    for (const pg::LockedPage* parent = &root; level_of(*parent) > 0; parent = &*below_root) {
        const size_t position = position_for(*parent, key);
        pg::LockedPage page = lock_child(*parent, position, pg::Lock::exclusive);
        if (is_full(page))
            return split(root, *parent, position, page, key);
        below_root = std::move(page);
    }
}

// The root never moves. It hands all that it has to a new child.
void FilterTree::deepen(const pg::LockedPage& root) const {
    pg::PageEdit edit(index_, logging_);
    const pg::LockedPage child = take_page(root, edit);
    const pg::MutablePage image = edit.modify(root);
    fill(edit, child, level_of(image), image.body());
    ++image.tag().label;
    image.resize_body(0);
    append(image, Child{{}, child.block()});
    edit.commit();
}

void FilterTree::split(const pg::LockedPage& root, const pg::LockedPage& parent, size_t position,
                       const pg::LockedPage& page, Key key) const {
    pg::PageEdit edit(index_, logging_);
    if (root.tag().next == parent.block() || root.tag().next == page.block())
        throw pg::corruption(index_, "A page of the filter tree is both in use and free.");
    const pg::LockedPage right = take_page(root, edit);
    const pg::MutablePage above = edit.modify(parent);
    const pg::MutablePage left = edit.modify(page);
    size_t kept_bytes = 0;
    Child added{{}, right.block()};
    if (level_of(left) == 0) {
        sort_leaf(left);
        const FilterLeaf leaf(left, filter_width_);
        const size_t kept = rows_to_keep(leaf, key);
        kept_bytes = kept * leaf.stride();
        added.start = key_of(leaf, kept);
    } else {
        const size_t count = children_of(left).size();
        const size_t kept = position_for(left, key) + 1 == count ? nearly_all(count) : count / 2;
        kept_bytes = kept * sizeof(Child);
        added.start = children_of(left)[kept].start;
    }
    fill(edit, right, level_of(left), left.body().subspan(kept_bytes));
    left.resize_body(kept_bytes);
    insert_bytes(above, (position + 1) * sizeof(Child), std::as_bytes(std::span(&added, 1)));
    edit.commit();
}

// A table that only grows adds each row at the end of its group, and never comes back to a leaf's first half.
size_t FilterTree::rows_to_keep(const FilterLeaf& sorted, Key key) const {
    const size_t half = sorted.size() / 2;
    size_t before = 0;
    while (before < sorted.size() && key_of(sorted, before) < key)
        ++before;
    const bool ends_a_long_run =
        before == sorted.size() || (before > half && key_of(sorted, before - half).group == key.group &&
                                    key_of(sorted, before).group != key.group);
    return ends_a_long_run ? std::min(before, nearly_all(sorted.size())) : half;
}

void FilterTree::sort_leaf(pg::MutablePage page) const {
    const FilterLeaf leaf(page, filter_width_);
    std::vector<std::pair<Key, size_t>> order;
    order.reserve(leaf.size());
    for (size_t position = 0; position < leaf.size(); ++position)
        order.emplace_back(key_of(leaf, position), position);
    std::ranges::sort(order);
    std::vector<std::byte> sorted;
    for (const auto& [key, position] : order)
        sorted.insert(sorted.end(), leaf.filter_bytes(position), leaf.filter_bytes(position + 1));
    std::ranges::copy(sorted, page.body().begin());
}

// Removing

void FilterTree::remove_dead(TidTest is_dead) const {
    for (std::optional<Key> key = Key{}; key && exists();) {
        Vacuum::pause();
        Found found = find(*key, pg::Lock::exclusive);
        const FilterLeaf leaf(found.leaf, filter_width_);
        std::vector<size_t> dead;
        for (size_t position = leaf.size(); position-- > 0;)
            if (is_dead(leaf[position].tid))
                dead.push_back(position);
        if (!dead.empty()) {
            pg::PageEdit edit(index_, logging_);
            const pg::MutablePage image = edit.modify(found.leaf);
            for (const size_t position : dead) {
                const std::span<std::byte> body = image.body();
                std::memmove(&body[position * leaf.stride()], body.last(leaf.stride()).data(), leaf.stride());
                image.resize_body(body.size() - leaf.stride());
            }
            edit.commit();
        }
        found.leaf.release();
        if (dead.size() == leaf.size())
            unlink_if_empty(*key);
        key = found.next;
    }
}

// A neighbour takes over the range of the leaf, and of the pages above it that have no other child. No reader
// can be on its way to those, so they are free at once.
void FilterTree::unlink_if_empty(Key key) const {
    std::vector<pg::LockedPage> path;
    path.push_back(lock(root_, pg::Lock::exclusive));
    std::optional<size_t> fork;
    while (level_of(path.back()) > 0) {
        if (children_of(path.back()).size() > 1)
            fork = path.size() - 1;
        const size_t position = position_for(path.back(), key);
        const BlockNumber child = children_of(path.back())[position].block;
        if (std::ranges::count(path, child, &pg::LockedPage::block) > 0)
            throw out_of_place(index_, child);
        path.push_back(lock_child(path.back(), position, pg::Lock::exclusive));
    }
    // One record has room for every page on the way down, up to billions of rows.
    if (!fork || !path.back().body().empty() ||
        path.size() - *fork + (*fork > 0 ? 1 : 0) > pg::PageEdit::kMaxPages)
        return;
    pg::PageEdit edit(index_, logging_);
    BlockNumber& first_free = edit.modify(path.front()).tag().next;
    const pg::MutablePage above = edit.modify(path[*fork]);
    const std::span<std::byte> rest = above.body().subspan(position_for(above, key) * sizeof(Child));
    std::shift_left(rest.begin(), rest.end(), sizeof(Child));
    above.resize_body(above.body().size() - sizeof(Child));
    for (const pg::LockedPage& page : std::span(path).subspan(*fork + 1))
        edit.init(page, kFilterTreePage, 0, 0).tag().next = std::exchange(first_free, page.block());
    edit.commit();
}

// A search finds just the rows that lie in their leaf's range.
void FilterTree::verify(EntryVisitor visit) const {
    if (!exists())
        return;
    IdSet<uint64_t> leaves;
    for (std::optional<Key> key = Key{}; key;) {
        check_interrupts();
        const Found found = find(*key, pg::Lock::share);
        const FilterLeaf leaf(found.leaf, filter_width_);
        for (size_t position = 0; position < leaf.size(); ++position) {
            if (const Key own = key_of(leaf, position); own < *key || (found.next && own >= *found.next))
                throw pg::corruption(index_, strformat("Block %u of the filter tree has a row out of place.",
                                                       found.leaf.block()));
            visit(leaf[position].tid, leaf.filter_bytes(position));
        }
        leaves.insert(found.leaf.block());
        key = found.next;
    }
    for (BlockNumber block = lock(root_, pg::Lock::share).tag().next; block != InvalidBlockNumber;) {
        check_interrupts();
        const pg::LockedPage page = lock(block, pg::Lock::share);
        if (!page.body().empty() || !leaves.insert(block))
            throw pg::corruption(index_,
                                 strformat("Block %u of the filter tree is both in use and free.", block));
        block = page.tag().next;
    }
}

}  // namespace braid::index
