// Functions that make a vector from others.
#include <algorithm>
#include <cmath>

#include "core/simd/distance.h"
#include "types/vector/function.h"

extern "C" {
#include "utils/varbit.h"
}

namespace braid::types {
namespace {

enum class Operation : uint8_t { add, subtract, multiply };

template <Element T, Operation kOperation>
Datum arithmetic(FunctionCallInfo fcinfo) {
    const auto [a, b] = operands<T>(fcinfo);
    const NewDense<T> result(a.size());
    const auto& kernels = simd::elementwise<T>();
    const bool fits = kOperation == Operation::add        ? kernels.add(a, b, result.elements)
                      : kOperation == Operation::subtract ? kernels.subtract(a, b, result.elements)
                                                          : kernels.multiply(a, b, result.elements);
    if (!fits) {
        const bool finite = std::all_of(result.elements, result.elements + a.size(), is_finite<T>);
        throw_arithmetic_error(finite ? "underflow" : "overflow");
    }
    return result.datum;
}

template <Element T>
Datum concatenate(FunctionCallInfo fcinfo) {
    const auto a = argument<T>(fcinfo, 0);
    const auto b = argument<T>(fcinfo, 1);
    const NewDense<T> result(a.size() + b.size());
    a.copy_to(result.elements);
    b.copy_to(result.elements + a.size());
    return result.datum;
}

// As with substring, the part of the range that lies outside the vector is ignored.
template <Element T>
Datum subvector(FunctionCallInfo fcinfo) {
    const auto elements = argument<T>(fcinfo, 0);
    const int64_t start = int64_t{PG_GETARG_INT32(1)} - 1;
    const int64_t first = std::max<int64_t>(start, 0);
    const int64_t count = std::min<int64_t>(start + PG_GETARG_INT32(2), dimensions_in(elements)) - first;
    const NewDense<T> result(count);
    elements.subspan(first, count).copy_to(result.elements);
    return result.datum;
}

// A zero vector stays zero.
template <Element T>
void scale_to_unit(UnalignedSpan<T> elements, T* out) {
    const double norm = std::sqrt(simd::squared_norm(elements));
    if (norm == 0) {
        std::fill_n(out, elements.size(), T(0.0F));
    } else {
        simd::elementwise<T>().scale(elements, 1 / norm, out);
    }
}

template <typename Kind>
Datum normalize(FunctionCallInfo fcinfo) {
    const auto elements = argument<Kind>(fcinfo, 0);
    const NewDense<Kind> result(elements.size());
    scale_to_unit(elements, result.elements);
    return result.datum;
}

template <>
Datum normalize<Sparse>(FunctionCallInfo fcinfo) {
    const SparseView sparse = argument<Sparse>(fcinfo, 0);
    const NewSparse scaled(sparse.dimensions, sparse.size());
    sparse.indices.copy_to(scaled.indices.data());
    scale_to_unit(sparse.values, scaled.values.data());
    const auto& kernels = simd::elementwise<float>();
    const size_t count = kernels.count_nonzero(scaled.values);
    if (count == sparse.size()) {
        return scaled.datum;
    }

    // Some elements became zero, and zeros are not stored.
    const NewSparse result(sparse.dimensions, count);
    kernels.gather_nonzero(scaled.values, result.indices.data(), result.values.data());
    for (int32_t& index : result.indices) {
        index = scaled.indices[index];
    }
    return result.datum;
}

template <Element T>
Datum binary_quantize(FunctionCallInfo fcinfo) {
    const auto elements = argument<T>(fcinfo, 0);
    auto* const bits = allocate_varlena<VarBit>(VARBITTOTALLEN(elements.size()) - VARHDRSZ);
    VARBITLEN(bits) = dimensions_in(elements);
    simd::elementwise<T>().mark_positive(elements, VARBITS(bits));
    return PointerGetDatum(bits);
}

template <Element T>
Datum dimensions(FunctionCallInfo fcinfo) {
    return Int32GetDatum(stored_dimensions<T>(PG_GETARG_DATUM(0)));
}

}  // namespace

BRAID_DENSE_FUNCTIONS(add, arithmetic, Operation::add)
BRAID_DENSE_FUNCTIONS(sub, arithmetic, Operation::subtract)
BRAID_DENSE_FUNCTIONS(mul, arithmetic, Operation::multiply)
BRAID_DENSE_FUNCTIONS(concat, concatenate)
BRAID_DENSE_FUNCTIONS(subvector, subvector)
BRAID_DENSE_FUNCTIONS(binary_quantize, binary_quantize)
BRAID_DENSE_FUNCTIONS(dims, dimensions)
BRAID_VECTOR_FUNCTIONS(normalize, normalize)

}  // namespace braid::types
