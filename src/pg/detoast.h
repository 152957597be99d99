#pragma once

#include "pg/fence.h"

namespace braid::pg {

// As PG_DETOAST_DATUM_PACKED. Most calls take nanoseconds, so it sets up a pg::call only if it must.
inline Datum detoast(Datum datum) {
    auto* const value = reinterpret_cast<varlena*>(DatumGetPointer(datum));
    if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value)) [[unlikely]]
        return PointerGetDatum(call(pg_detoast_datum_packed, value));
    return datum;
}

}  // namespace braid::pg
