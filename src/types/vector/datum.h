// How values of the four vector types are stored, and read-only views of them.
//
// Each `detoasted` argument comes from PG_DETOAST_DATUM_PACKED: it may have a short header, and lie at any
// address. A view is valid for as long as that datum is.
#pragma once

#include <concepts>
#include <cstdint>
#include <span>

#include "core/base/unaligned_span.h"
#include "core/vector/half.h"
#include "core/vector/rules.h"
#include "core/vector/sparse.h"
#include "pg/server.h"

namespace braid::types {

enum class VectorType : uint8_t { vector, halfvec, sparsevec, bit };

// A vector or a halfvec is a varlena that holds this, then the elements.
struct DenseHeader {
    int16_t dimensions;
    int16_t version;  // Zero.
};

// A sparsevec is a varlena that holds this, then `count` indices, then as many values.
struct SparseHeader {
    int32_t dimensions;
    int32_t count;
    int32_t version;  // Zero.
};

// The first bit is the highest of the first byte. The bits that pad the last byte are zero.
struct BitView {
    int dimensions = 0;
    UnalignedSpan<uint8_t> bytes;
};

namespace detail {

template <typename Header>
Header header_of(Datum detoasted) {
    return UnalignedSpan<Header>(VARDATA_ANY(DatumGetPointer(detoasted)), 1)[0];
}

template <typename Header>
const char* after_header(Datum detoasted) {
    return VARDATA_ANY(DatumGetPointer(detoasted)) + sizeof(Header);
}

}  // namespace detail

template <Element T>
UnalignedSpan<T> dense_view(Datum detoasted) {
    return {detail::after_header<DenseHeader>(detoasted),
            static_cast<size_t>(detail::header_of<DenseHeader>(detoasted).dimensions)};
}

inline SparseView sparse_view(Datum detoasted) {
    const auto header = detail::header_of<SparseHeader>(detoasted);
    const UnalignedSpan<int32_t> indices(detail::after_header<SparseHeader>(detoasted), header.count);
    return {header.dimensions, indices, {indices.bytes(indices.size()), indices.size()}};
}

inline BitView bit_view(Datum detoasted) {
    const auto length = detail::header_of<int32_t>(detoasted);
    return {length, {detail::after_header<int32_t>(detoasted), (static_cast<size_t>(length) + 7) / 8}};
}

// The name that SQL knows the type by.
const char* name_of(VectorType type);

// Asks the catalog, so it works in any schema and through domains. Throws for any other type.
VectorType vector_type_of(Oid type);

int dimensions_of(VectorType type, Datum detoasted);

// Copies every element to `out`, whose size must be the number of dimensions. Bits become 0 and 1.
void read_floats(VectorType type, Datum detoasted, std::span<float> out);

[[noreturn]] void throw_different_dimensions(VectorType type, int a, int b);

// Throws the error that the operators give for operands of two sizes.
inline void check_same_dimensions(VectorType type, int a, int b) {
    if (a != b) [[unlikely]] {
        throw_different_dimensions(type, a, b);
    }
}

}  // namespace braid::types
