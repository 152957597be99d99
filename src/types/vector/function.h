// What the SQL functions of the vector types share: their arguments, their results, and their entry points.
//
// A function is written once, as a template over a Kind: float for vector, Half for halfvec, Sparse for
// sparsevec, or Bits for bit.
#pragma once

#include <array>
#include <new>

#include "pg/detoast.h"
#include "types/vector/datum.h"

namespace braid::types {

struct Sparse;
struct Bits;

template <typename Kind>
constexpr VectorType kTypeOf = std::same_as<Kind, float>    ? VectorType::vector
                               : std::same_as<Kind, Half>   ? VectorType::halfvec
                               : std::same_as<Kind, Sparse> ? VectorType::sparsevec
                                                            : VectorType::bit;

template <typename Kind>
constexpr int kMaxDimensionsOf = Element<Kind> ? kMaxDenseDimensions : kMaxSparseDimensions;

// As palloc, but it sets up a pg::call only if it must. `size` must not pass MaxAllocSize.
template <typename T>
T* allocate(size_t size) {
    void* memory = palloc_extended(size, MCXT_ALLOC_NO_OOM);
    if (memory == nullptr) {
        throw std::bad_alloc();
    }
    return static_cast<T*>(memory);
}

// Returns the start of a varlena whose data are `size` bytes.
template <typename T = varlena>
T* allocate_varlena(size_t size) {
    auto* value = allocate<T>(VARHDRSZ + size);
    SET_VARSIZE(value, VARHDRSZ + size);
    return value;
}

template <typename Kind>
auto view_of(Datum detoasted) {
    if constexpr (std::same_as<Kind, Sparse>) {
        return sparse_view(detoasted);
    } else if constexpr (std::same_as<Kind, Bits>) {
        return bit_view(detoasted);
    } else {
        return dense_view<Kind>(detoasted);
    }
}

template <typename Kind>
[[gnu::always_inline]] inline auto argument(FunctionCallInfo fcinfo, int number) {
    return view_of<Kind>(pg::detoast(PG_GETARG_DATUM(number)));
}

template <typename View>
int dimensions_in(const View& view) {
    if constexpr (requires { view.dimensions; }) {
        return view.dimensions;
    } else {
        return static_cast<int>(view.size());
    }
}

// The first two arguments, which must be of one size.
template <typename Kind>
[[gnu::always_inline]] inline auto operands(FunctionCallInfo fcinfo) {
    // Made in place: GCC copies a view with wider loads than it stored it with, and those stall.
    const std::array both{argument<Kind>(fcinfo, 0), argument<Kind>(fcinfo, 1)};
    check_same_dimensions(kTypeOf<Kind>, dimensions_in(both[0]), dimensions_in(both[1]));
    return both;
}

// The size of a value, found without fetching it from TOAST where its length tells.
template <typename Kind>
int stored_dimensions(Datum datum);

[[noreturn]] void throw_unexpected_dimensions(int expected, int dimensions);

// A negative type modifier allows any size.
inline void check_typmod(int32_t typmod, int dimensions) {
    if (typmod >= 0 && typmod != dimensions) [[unlikely]] {
        throw_unexpected_dimensions(typmod, dimensions);
    }
}

// A vector or halfvec whose elements are yet to be written.
template <Element T>
struct NewDense {
    explicit NewDense(int64_t dimensions, int32_t typmod = -1) {
        check_dimensions(kDenseName<T>, dimensions, kMaxDenseDimensions);
        check_typmod(typmod, static_cast<int>(dimensions));
        varlena* value = allocate_varlena(sizeof(DenseHeader) + dimensions * sizeof(T));
        auto* header = new (VARDATA(value)) DenseHeader{static_cast<int16_t>(dimensions), 0};
        datum = PointerGetDatum(value);
        elements = reinterpret_cast<T*>(header + 1);
    }

    Datum datum;
    T* elements;
};

// The same for a sparsevec.
struct NewSparse : SparseBuffer {
    NewSparse(int dimensions, size_t count, int32_t typmod = -1);

    Datum datum;
};

// The error of arithmetic whose result does not fit; `problem` is "overflow" or "underflow".
[[noreturn]] void throw_arithmetic_error(const char* problem);

}  // namespace braid::types

// Defines the entry point `braid_<name>` as a call of an instance of a template.
#define BRAID_INSTANCE(name, ...)   \
    BRAID_FUNCTION(braid_##name) {  \
        return __VA_ARGS__(fcinfo); \
    }

// Defines braid_vector_<name> and braid_halfvec_<name>; further arguments follow the Kind.
#define BRAID_DENSE_FUNCTIONS(name, function, ...)                            \
    BRAID_INSTANCE(vector_##name, function<float __VA_OPT__(, ) __VA_ARGS__>) \
    BRAID_INSTANCE(halfvec_##name, function<Half __VA_OPT__(, ) __VA_ARGS__>)

// And braid_sparsevec_<name> too.
#define BRAID_VECTOR_FUNCTIONS(name, function, ...)    \
    BRAID_DENSE_FUNCTIONS(name, function, __VA_ARGS__) \
    BRAID_INSTANCE(sparsevec_##name, function<Sparse __VA_OPT__(, ) __VA_ARGS__>)
