// Row addresses as integers that sort in table order.
#pragma once

#include "pg/server.h"

namespace braid::pg {

inline uint64_t tid_number(ItemPointerData tid) {
    return uint64_t{ItemPointerGetBlockNumberNoCheck(&tid)} << 16 | tid.ip_posid;
}

}  // namespace braid::pg
