// Row addresses as integers that sort in table order.
#pragma once

#include "pg/server.h"

namespace braid::pg {

inline uint64_t tid_number(ItemPointerData tid) {
    return uint64_t{ItemPointerGetBlockNumberNoCheck(&tid)} << 16 | tid.ip_posid;
}

inline ItemPointerData tid_from_number(uint64_t number) {
    return {{static_cast<uint16>(number >> 32), static_cast<uint16>(number >> 16)},
            static_cast<OffsetNumber>(number)};
}

}  // namespace braid::pg
