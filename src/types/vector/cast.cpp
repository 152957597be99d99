// Casts among the vector types and arrays. Each takes the target's type modifier as its second argument.
#include <algorithm>

#include "core/vector/float_text.h"
#include "types/vector/array.h"

extern "C" {
#include "utils/fmgrprotos.h"
}

namespace braid::types {
namespace {

// Room for floats on their way to another form.
std::span<float> scratch_floats(size_t count) {
    return {allocate<float>(count * sizeof(float)), count};
}

template <Element T>
Datum to_sparse(UnalignedSpan<T> elements, int32_t typmod) {
    const auto& kernels = simd::elementwise<T>();
    const NewSparse result(dimensions_in(elements), kernels.count_nonzero(elements), typmod);
    kernels.gather_nonzero(elements, result.indices.data(), result.values.data());
    return result.datum;
}

template <typename Kind, typename Number>
Datum from_numbers(UnalignedSpan<Number> numbers, int32_t typmod) {
    if constexpr (Element<Kind>) {
        const NewDense<Kind> result(numbers.size(), typmod);
        store_elements(kDenseName<Kind>, numbers, result.elements);
        return result.datum;
    } else {
        const std::span<float> floats = scratch_floats(numbers.size());
        store_elements(kSparseName, numbers, floats.data());
        return to_sparse<float>(floats, typmod);
    }
}

// The server converts a numeric to a float through its text as well.
std::span<float> round_numerics(const char* type, ArrayType* array) {
    const std::span<float> floats = scratch_floats(flat_length(array));
    const char* numeric = ARR_DATA_PTR(array);
    for (float& value : floats) {
        check_interrupts();
        char* const text = pg::call(
            [&] { return DatumGetCString(DirectFunctionCall1(numeric_out, PointerGetDatum(numeric))); });
        const ParsedFloat parsed = parse_float(text, text + std::strlen(text));
        if (parsed.out_of_range) {
            throw_out_of_range(type, text);
        }
        value = parsed.value;
        pfree(text);
        numeric += INTALIGN(VARSIZE_ANY(numeric));
    }
    return floats;
}

template <typename Integer>
std::span<float> round_integers(UnalignedSpan<Integer> integers) {
    const std::span<float> floats = scratch_floats(integers.size());
    for (size_t i = 0; i < integers.size(); ++i) {
        floats[i] = static_cast<float>(integers[i]);
    }
    return floats;
}

template <typename Kind>
Datum from_array(FunctionCallInfo fcinfo) {
    ArrayType* const array = array_argument(fcinfo, 0);
    const int32_t typmod = PG_GETARG_INT32(1);
    // Before the elements, which may be many and slow to convert.
    const auto dimensions = static_cast<int>(flat_length(array));
    check_dimensions(name_of(kTypeOf<Kind>), dimensions, kMaxDimensionsOf<Kind>);
    check_typmod(typmod, dimensions);
    switch (ARR_ELEMTYPE(array)) {
        case INT2OID:
            return from_numbers<Kind, float>(round_integers<int16_t>(elements_of<int16_t>(array)), typmod);
        case INT8OID:
            return from_numbers<Kind, float>(round_integers<int64_t>(elements_of<int64_t>(array)), typmod);
        case INT4OID:
            return from_numbers<Kind, int32_t>(elements_of<int32_t>(array), typmod);
        case FLOAT4OID:
            return from_numbers<Kind, float>(elements_of<float>(array), typmod);
        case FLOAT8OID:
            return from_numbers<Kind, double>(elements_of<double>(array), typmod);
        case NUMERICOID:
            return from_numbers<Kind, float>(round_numerics(name_of(kTypeOf<Kind>), array), typmod);
        default:
            throw Error(kDataException, "unsupported array type");
    }
}

template <Element T>
Datum to_array(FunctionCallInfo fcinfo) {
    const auto elements = argument<T>(fcinfo, 0);
    const NewArray<float> result(elements.size());
    simd::elementwise<float>().convert(elements, result.elements.data());
    return result.datum;
}

template <Element From, Element To>
Datum dense_to_dense(FunctionCallInfo fcinfo) {
    return from_numbers<To>(argument<From>(fcinfo, 0), PG_GETARG_INT32(1));
}

template <Element T>
Datum dense_to_sparse(FunctionCallInfo fcinfo) {
    return to_sparse(argument<T>(fcinfo, 0), PG_GETARG_INT32(1));
}

template <Element T>
Datum sparse_to_dense(FunctionCallInfo fcinfo) {
    const SparseView sparse = argument<Sparse>(fcinfo, 0);
    const NewDense<T> result(sparse.dimensions, PG_GETARG_INT32(1));
    std::memset(static_cast<void*>(result.elements), 0, sparse.dimensions * sizeof(T));
    const auto scatter = [&](UnalignedSpan<T> values) {
        for (size_t i = 0; i < sparse.size(); ++i) {
            result.elements[sparse.indices[i]] = values[i];
        }
    };
    if constexpr (std::same_as<T, float>) {
        scatter(sparse.values);
    } else {
        T rounded[kMaxSparseElements];
        store_elements(kDenseName<T>, sparse.values, rounded);
        scatter({rounded, sparse.size()});
    }
    return result.datum;
}

template <typename Kind>
Datum check_size(FunctionCallInfo fcinfo) {
    check_typmod(PG_GETARG_INT32(1), stored_dimensions<Kind>(PG_GETARG_DATUM(0)));
    return PG_GETARG_DATUM(0);
}

}  // namespace

BRAID_VECTOR_FUNCTIONS(check_size, check_size)
BRAID_VECTOR_FUNCTIONS(from_array, from_array)
BRAID_DENSE_FUNCTIONS(to_float4, to_array)
BRAID_DENSE_FUNCTIONS(to_sparsevec, dense_to_sparse)
BRAID_INSTANCE(vector_to_halfvec, dense_to_dense<float, Half>)
BRAID_INSTANCE(halfvec_to_vector, dense_to_dense<Half, float>)
BRAID_INSTANCE(sparsevec_to_vector, sparse_to_dense<float>)
BRAID_INSTANCE(sparsevec_to_halfvec, sparse_to_dense<Half>)

}  // namespace braid::types
