#pragma once

#include "index/method.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace braid::index {

// Refuses an index whose pages may be incomplete, or are not this session's to read.
void check_readable(Relation index);

// One of our indexes and its table, opened for a function that a user called with the index's name.
class OpenIndex {
public:
    // A reader may select every row of the table, with no policy hiding any.
    enum class Right { reader, owner };

    // Checks the right before it locks, and refuses an index that is not ours or cannot be read.
    OpenIndex(Oid index, Right right, LOCKMODE lock = AccessShareLock);
    OpenIndex(const OpenIndex&) = delete;
    OpenIndex& operator=(const OpenIndex&) = delete;
    ~OpenIndex();

    Relation index() const { return index_; }
    Relation heap() const { return heap_; }
    const Method& method() const { return *method_of(index_); }

    // Index expressions are the owner's code, so they must run with the owner's rights, as in a build.
    void as_owner(FunctionRef<void()> body) const;
    // Visits the rows that the snapshot sees and that belong in the index: the address that it should hold
    // for each, and the first column. What `visit` allocates in the current memory context is freed after.
    void visit_rows(Snapshot snapshot,
                    FunctionRef<void(ItemPointerData, Datum value, bool is_null)> visit) const;
    // The same, with every column.
    void visit_columns(
        Snapshot snapshot,
        FunctionRef<void(ItemPointerData, const Datum* values, const bool* nulls)> visit) const;

private:
    LOCKMODE lock_;
    Relation heap_;
    Relation index_;
};

}  // namespace braid::index
