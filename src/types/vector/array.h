// SQL arrays of fixed-width numbers, as the casts and aggregates of the vector types read and make them.
#pragma once

#include <span>

#include "types/vector/function.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/array.h"
}

namespace braid::types {

inline ArrayType* array_argument(FunctionCallInfo fcinfo, int number) {
    auto* value = reinterpret_cast<varlena*>(PG_GETARG_POINTER(number));
    return reinterpret_cast<ArrayType*>(VARATT_IS_EXTENDED(value) ? pg::call(pg_detoast_datum, value)
                                                                  : value);
}

// The length of an array, which must be flat and hold no NULL.
inline size_t flat_length(ArrayType* array) {
    if (ARR_NDIM(array) > 1) {
        throw Error(kDataException, "array must be 1-D");
    }
    if (ARR_HASNULL(array) && array_contains_nulls(array)) {
        throw Error(ERRCODE_NULL_VALUE_NOT_ALLOWED, "array must not contain nulls");
    }
    return ARR_NDIM(array) == 0 ? 0 : ARR_DIMS(array)[0];
}

template <typename Number>
std::span<Number> elements_of(ArrayType* array) {
    return {reinterpret_cast<Number*>(ARR_DATA_PTR(array)), flat_length(array)};
}

// A real[] or double precision[] whose elements are yet to be written.
template <std::floating_point Number>
struct NewArray {
    explicit NewArray(size_t length) {
        auto* array =
            allocate_varlena<ArrayType>(ARR_OVERHEAD_NONULLS(1) - VARHDRSZ + length * sizeof(Number));
        array->ndim = 1;
        array->dataoffset = 0;
        array->elemtype = std::same_as<Number, float> ? FLOAT4OID : FLOAT8OID;
        ARR_DIMS(array)[0] = static_cast<int>(length);
        ARR_LBOUND(array)[0] = 1;
        datum = PointerGetDatum(array);
        elements = elements_of<Number>(array);
    }

    Datum datum;
    std::span<Number> elements;
};

}  // namespace braid::types
