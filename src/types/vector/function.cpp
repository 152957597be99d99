#include "types/vector/function.h"

extern "C" {
#include "access/detoast.h"
}

namespace braid::types {

template <typename Kind>
int stored_dimensions(Datum datum) {
    if constexpr (Element<Kind>) {
        if (VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(datum))) {
            return static_cast<int>((toast_raw_datum_size(datum) - VARHDRSZ - sizeof(DenseHeader)) /
                                    sizeof(Kind));
        }
    }
    return dimensions_in(view_of<Kind>(pg::detoast(datum)));
}

template int stored_dimensions<float>(Datum);
template int stored_dimensions<Half>(Datum);
template int stored_dimensions<Sparse>(Datum);

void throw_unexpected_dimensions(int expected, int dimensions) {
    throw Error(kDataException, strformat("expected %d dimensions, not %d", expected, dimensions));
}

NewSparse::NewSparse(int dimensions, size_t count, int32_t typmod) {
    check_dimensions(kSparseName, dimensions, kMaxSparseDimensions);
    check_typmod(typmod, dimensions);
    check_sparse_count(static_cast<int64_t>(count));
    varlena* value = allocate_varlena(sizeof(SparseHeader) + count * (sizeof(int32_t) + sizeof(float)));
    auto* header = new (VARDATA(value)) SparseHeader{dimensions, static_cast<int32_t>(count), 0};
    datum = PointerGetDatum(value);
    indices = {reinterpret_cast<int32_t*>(header + 1), count};
    values = {reinterpret_cast<float*>(indices.data() + count), count};
}

void throw_arithmetic_error(const char* problem) {
    throw Error(kValueOutOfRange, strformat("value out of range: %s", problem));
}

}  // namespace braid::types
