#pragma once

#include <span>

#include "pg/fence.h"

namespace braid::index {

// Tells of a damaged index before the server is asked for a row that its table cannot have. The server would
// blame the table's file, or for one block number extend it.
class RowCheck {
public:
    RowCheck(Relation heap, Relation index);

    void operator()(const ItemPointerData& tid) {
        if (ItemPointerGetBlockNumberNoCheck(&tid) >= pages_ || tid.ip_posid - 1U >= most_rows_) [[unlikely]]
            check_afresh(tid);
    }
    void operator()(ItemPointerData tid, std::span<const ItemPointerData> others) {
        (*this)(tid);
        for (const ItemPointerData other : others)
            (*this)(other);
    }

private:
    void check_afresh(ItemPointerData tid);

    Relation heap_;
    Relation index_;
    BlockNumber pages_;
    unsigned most_rows_;  // of a page
};

}  // namespace braid::index
