#include "types/vector/datum.h"

#include <algorithm>

#include "pg/fence.h"

extern "C" {
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace braid::types {
namespace {

// The symbol of the type's input function, if that is in a library. Unlike names, it cannot be altered.
const char* input_symbol(Oid type) {
    return pg::call([&] {
        Oid input = InvalidOid;
        Oid parameter = InvalidOid;
        getTypeInputInfo(type, &input, &parameter);
        char* library = nullptr;
        char* symbol = nullptr;
        fmgr_symbol(input, &library, &symbol);
        return library != nullptr ? symbol : "";
    });
}

}  // namespace

const char* name_of(VectorType type) {
    static constexpr const char* kNames[] = {kDenseName<float>, kDenseName<Half>, kSparseName, "bit"};
    return kNames[static_cast<size_t>(type)];
}

VectorType vector_type_of(Oid type) {
    const Oid base = pg::call(getBaseType, type);
    if (base == BITOID || base == VARBITOID) {
        return VectorType::bit;
    }
    const char* const symbol = input_symbol(base);
    for (const VectorType candidate : {VectorType::vector, VectorType::halfvec, VectorType::sparsevec}) {
        if (strformat("braid_%s_in", name_of(candidate)) == symbol) {
            return candidate;
        }
    }
    throw Error(ERRCODE_DATATYPE_MISMATCH,
                strformat("type %s is not a vector type", pg::call(format_type_be, type)))
        .with_hint("The vector types are vector, halfvec, sparsevec and bit.");
}

int dimensions_of(VectorType type, Datum detoasted) {
    switch (type) {
        case VectorType::sparsevec:
            return sparse_view(detoasted).dimensions;
        case VectorType::bit:
            return bit_view(detoasted).dimensions;
        default:
            return detail::header_of<DenseHeader>(detoasted).dimensions;
    }
}

void read_floats(VectorType type, Datum detoasted, std::span<float> out) {
    check_same_dimensions(type, dimensions_of(type, detoasted), static_cast<int>(out.size()));
    switch (type) {
        case VectorType::vector:
            dense_view<float>(detoasted).copy_to(out.data());
            break;
        case VectorType::halfvec:
            simd::elementwise<float>().convert(dense_view<Half>(detoasted), out.data());
            break;
        case VectorType::sparsevec: {
            const SparseView sparse = sparse_view(detoasted);
            std::ranges::fill(out, 0.0F);
            for (size_t i = 0; i < sparse.size(); ++i) {
                out[sparse.indices[i]] = sparse.values[i];
            }
            break;
        }
        case VectorType::bit: {
            const BitView bits = bit_view(detoasted);
            for (size_t i = 0; i < out.size(); ++i) {
                out[i] = static_cast<float>(bits.bytes[i / 8] >> (7 - i % 8) & 1);
            }
            break;
        }
    }
}

void throw_different_dimensions(VectorType type, int a, int b) {
    throw Error(kDataException, strformat("different %s %s %d and %d", name_of(type),
                                          type == VectorType::bit ? "lengths" : "dimensions", a, b));
}

}  // namespace braid::types
