// The text and binary forms of the vector types, and their type modifier.
#include <charconv>

#include "core/vector/float_text.h"
#include "core/vector/input.h"
#include "types/vector/function.h"

extern "C" {
#include "common/shortest_dec.h"
#include "lib/stringinfo.h"
#include "utils/array.h"
}

namespace braid::types {
namespace {

// Gives a reader of core/vector/input.h room in a new datum.
template <typename Kind>
struct Allocator {
    auto operator()(int dimensions, auto... count) {
        if constexpr (Element<Kind>) {
            const NewDense<Kind> value(dimensions, typmod);
            datum = value.datum;
            return value.elements;
        } else {
            const NewSparse value(dimensions, count..., typmod);
            datum = value.datum;
            return SparseBuffer{value.indices, value.values};
        }
    }

    int32_t typmod;
    Datum datum = 0;
};

template <typename Kind>
Datum input(FunctionCallInfo fcinfo) {
    Allocator<Kind> result{PG_GETARG_INT32(2)};
    if constexpr (Element<Kind>) {
        read_dense_text<Kind>(PG_GETARG_CSTRING(0), result);
    } else {
        read_sparse_text(PG_GETARG_CSTRING(0), result);
    }
    return result.datum;
}

template <typename Kind>
Datum receive(FunctionCallInfo fcinfo) {
    auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
    const std::span bytes(reinterpret_cast<const uint8_t*>(message->data) + message->cursor,
                          message->len - message->cursor);
    Allocator<Kind> result{PG_GETARG_INT32(2)};
    if constexpr (Element<Kind>) {
        message->cursor += static_cast<int>(read_dense_binary<Kind>(bytes, result));
    } else {
        message->cursor += static_cast<int>(read_sparse_binary(bytes, result));
    }
    return result.datum;
}

char* write_with_exponent(float value, char* out) {
    return out + float_to_shortest_decimal_bufn(value, out);
}

char* to_text(UnalignedSpan<float> elements) {
    char* const text = allocate<char>(elements.size() * (kMaxFloatChars + 1) + kFloatScratchChars);
    const auto write_comma = [](size_t, char* out) {
        *out = ',';
        return out + 1;
    };
    char* const out = write_floats(elements, text, write_comma, write_with_exponent);
    text[0] = '[';
    std::memcpy(out, "]", sizeof "]");
    return text;
}

char* to_text(UnalignedSpan<Half> elements) {
    float widened[kMaxDenseDimensions];
    check_dimensions(kDenseName<Half>, static_cast<int64_t>(elements.size()), kMaxDenseDimensions);
    simd::elementwise<float>().convert(elements, widened);
    return to_text(UnalignedSpan<float>(widened, elements.size()));
}

char* to_text(const SparseView& sparse) {
    constexpr size_t kIntegerChars = 10;
    const auto write_integer = [](int32_t value, char* out) {
        return std::to_chars(out, out + kIntegerChars, value).ptr;
    };
    char* const text =
        allocate<char>(sparse.size() * (kIntegerChars + kMaxFloatChars + 2) + kFloatScratchChars);
    const auto write_index = [&](size_t i, char* out) {
        *out = ',';
        out = write_integer(sparse.indices[i] + 1, out + static_cast<int>(i > 0));
        *out = ':';
        return out + 1;
    };
    text[0] = '{';
    char* out = write_floats(sparse.values, text + 1, write_index, write_with_exponent);
    *out++ = '}';
    *out++ = '/';
    *write_integer(sparse.dimensions, out) = '\0';
    return text;
}

template <typename Kind>
Datum output(FunctionCallInfo fcinfo) {
    return CStringGetDatum(to_text(argument<Kind>(fcinfo, 0)));
}

// The binary form is the stored one, big-endian. A sparsevec is all 4-byte words.
template <typename Kind>
Datum send(FunctionCallInfo fcinfo) {
    const char* const value = DatumGetPointer(pg::detoast(PG_GETARG_DATUM(0)));
    const size_t size = VARSIZE_ANY_EXHDR(value);
    varlena* const result = allocate_varlena(size);
    using Word = std::conditional_t<std::same_as<Kind, Half>, Half, float>;
    simd::elementwise<Word>().swap_bytes({VARDATA_ANY(value), size / sizeof(Word)}, VARDATA(result));
    if constexpr (std::same_as<Kind, float>) {
        // The header's two fields were swapped as one.
        auto* const header = reinterpret_cast<DenseHeader*>(VARDATA(result));
        std::swap(header->dimensions, header->version);
    }
    return PointerGetDatum(result);
}

template <typename Kind>
Datum typmod_input(FunctionCallInfo fcinfo) {
    int count = 0;
    const int32_t* const modifiers =
        pg::call([&] { return ArrayGetIntegerTypmods(PG_GETARG_ARRAYTYPE_P(0), &count); });
    const char* const type = name_of(kTypeOf<Kind>);
    const int limit = kMaxDimensionsOf<Kind>;
    if (count != 1) {
        throw Error(kInvalidParameter, "invalid type modifier")
            .with_hint(strformat("Give the number of dimensions, as in %s(3).", type));
    }
    if (modifiers[0] < 1) {
        throw Error(kInvalidParameter, strformat("dimensions for type %s must be at least 1", type));
    }
    if (modifiers[0] > limit) {
        throw Error(kInvalidParameter, strformat("dimensions for type %s cannot exceed %d", type, limit));
    }
    return Int32GetDatum(modifiers[0]);
}

}  // namespace

BRAID_VECTOR_FUNCTIONS(in, input)
BRAID_VECTOR_FUNCTIONS(out, output)
BRAID_VECTOR_FUNCTIONS(recv, receive)
BRAID_VECTOR_FUNCTIONS(send, send)
BRAID_VECTOR_FUNCTIONS(typmod_in, typmod_input)

}  // namespace braid::types
