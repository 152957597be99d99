#pragma once

#include "index/method.h"

extern "C" {
#include "storage/lockdefs.h"
}

namespace braid::index {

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

private:
    LOCKMODE lock_;
    Relation heap_;
    Relation index_;
};

}  // namespace braid::index
