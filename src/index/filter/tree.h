// The filter tree: a B-tree inside each vector index that has filter columns, from which the rows that pass
// a filter can be listed without reading the method's own pages. README.md has its locks and crash states.
#pragma once

#include <compare>
#include <optional>

#include "index/method.h"
#include "pg/wal.h"

namespace braid::index {

// The methods pass over pages of this type.
inline constexpr pg::PageType kFilterTreePage{0x40, 1};

struct ListedRow {
    ItemPointerData tid;
    // Where the method keeps the row, if that never changes.
    uint32_t place = 0;
};

// A leaf's rows are in no order, so that adding one changes few bytes. Each is its filter bytes, its address
// and its place.
class FilterLeaf {
public:
    FilterLeaf(pg::PageView page, size_t filter_width) : body_(page.body()), filter_width_(filter_width) {}

    size_t stride() const { return filter_width_ + sizeof(ItemPointerData) + sizeof(uint32_t); }
    size_t size() const { return body_.size() / stride(); }
    const std::byte* filter_bytes(size_t position) const { return body_.data() + position * stride(); }
    ListedRow operator[](size_t position) const {
        ListedRow row;
        std::memcpy(&row.tid, filter_bytes(position) + filter_width_, sizeof row.tid);
        std::memcpy(&row.place, filter_bytes(position + 1) - sizeof row.place, sizeof row.place);
        return row;
    }

private:
    std::span<const std::byte> body_;
    size_t filter_width_;
};

// It does nothing for an index with no filter column.
class FilterTree {
public:
    // Rows are ordered by their group, and then by address.
    struct Key {
        uint64_t group = 0;
        uint64_t row = 0;

        auto operator<=>(const Key&) const = default;
    };

    // The caller of any of these holds no page.
    explicit FilterTree(Relation index, pg::Logging logging = pg::Logging::immediate);

    static bool belongs_in(Relation index);
    // False until the first row is added.
    bool exists() const { return root_ != InvalidBlockNumber; }
    void add(ListedRow row, std::span<const std::byte> filter_bytes);
    // Shows the locked leaf whose range has `key`, and returns where the next range starts. A row whose leaf
    // is merged meanwhile may be shown twice.
    std::optional<Key> read(Key key, FunctionRef<void(const FilterLeaf&)> visit) const;
    void remove_dead(TidTest is_dead) const;
    // Checks the structure, and visits each row. Writers must be locked out.
    void verify(EntryVisitor visit) const;

private:
    struct Found {
        pg::LockedPage leaf;
        std::optional<Key> next;
    };

    pg::LockedPage lock(BlockNumber block, pg::Lock mode) const;
    pg::LockedPage lock_child(const pg::LockedPage& parent, size_t position, pg::Lock mode) const;
    Found find(Key key, pg::Lock mode) const;
    Key key_of(const FilterLeaf& leaf, size_t position) const;
    bool is_full(const pg::LockedPage& page) const;

    void plant();
    pg::LockedPage take_page(const pg::LockedPage& root, pg::PageEdit& edit) const;
    void make_room(Key key) const;
    void deepen(const pg::LockedPage& root) const;
    void split(const pg::LockedPage& root, const pg::LockedPage& parent, size_t position,
               const pg::LockedPage& page, Key key) const;
    void sort_leaf(pg::MutablePage page) const;
    size_t rows_to_keep(const FilterLeaf& sorted, Key key) const;
    void unlink_if_empty(Key key) const;

    Relation index_;
    pg::Logging logging_;
    size_t filter_width_;
    BlockNumber root_ = InvalidBlockNumber;
};

}  // namespace braid::index
