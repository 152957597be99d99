#include "index/filter/column.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "pg/detoast.h"

extern "C" {
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/uuid.h"
}

namespace braid::index {
namespace {

// A text of up to 15 bytes is stored whole, padded with zeros. A longer one is its first 8 bytes, 7 bytes
// of its hash, and this.
constexpr uint8_t kLongText = 1;
constexpr size_t kLongestWholeText = sizeof(FilterCode) - 1;

// No time zone is further from UTC than this.
constexpr int64_t kZoneMargin = 8 * USECS_PER_DAY;

uint16_t width_of(Oid type) {
    switch (type) {
        case BOOLOID:
            return 1;
        case INT2OID:
            return 2;
        case INT4OID:
        case FLOAT4OID:
        case DATEOID:
        case ANYENUMOID:
            return 4;
        case INT8OID:
        case FLOAT8OID:
        case NUMERICOID:
        case TIMESTAMPOID:
        case TIMESTAMPTZOID:
            return 8;
        case UUIDOID:
        case TEXTOID:
            return 16;
        default:
            throw Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                        strformat("the type with OID %u cannot be that of a filter column", type));
    }
}

bool is_time(Oid type) {
    return type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

int64_t integer_of(Datum value, Oid type) {
    const int width = width_of(type);
    return width == 2 ? DatumGetInt16(value) : width == 4 ? DatumGetInt32(value) : DatumGetInt64(value);
}

// Integers that the column cannot hold take the nearest code.
template <class Integer>
FilterCode integer_code(Integer value, int width) {
    const auto half = static_cast<Integer>(FilterCode{1} << (8 * width - 1));
    return static_cast<FilterCode>(std::clamp<Integer>(value, -half, half - 1) + half);
}

__extension__ using Wide = __int128;

// The server sorts NaN above every number, and takes -0 for 0.
template <class Bits, class Float>
Bits float_code(Float value) {
    constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
    if (std::isnan(value))
        return (std::bit_cast<Bits>(std::numeric_limits<Float>::infinity()) + 1) | kSign;
    const auto bits = std::bit_cast<Bits>(value == 0 ? Float{0} : value);
    return (bits & kSign) != 0 ? ~bits : bits | kSign;
}

float float_from_code(uint32_t code) {
    constexpr uint32_t kSign = uint32_t{1} << 31;
    return std::bit_cast<float>((code & kSign) != 0 ? code ^ kSign : ~code);
}

FilterCode leading_bytes(const unsigned char* bytes, size_t count) {
    FilterCode code = 0;
    for (size_t i = 0; i < count; ++i)
        code |= FilterCode{bytes[i]} << (120 - 8 * i);
    return code;
}

FilterCode text_code(Datum value) {
    const char* text = DatumGetPointer(pg::detoast(value));
    const auto* bytes = reinterpret_cast<const unsigned char*>(VARDATA_ANY(text));
    const size_t length = VARSIZE_ANY_EXHDR(text);
    if (length <= kLongestWholeText)
        return leading_bytes(bytes, length);
    return leading_bytes(bytes, 8) | hash_bytes_extended(bytes, static_cast<int>(length), 0) << 8 | kLongText;
}

bool is_whole_text(FilterCode code) {
    return static_cast<uint8_t>(code) != kLongText;
}

// A date or a timestamp among the codes of another of those types.
Place place_time(const FilterColumn& column, Datum argument, Oid argument_type) {
    const int64_t given = integer_of(argument, argument_type);
    const FilterCode own_code = integer_code<Wide>(given, width_of(argument_type));
    const Wide margin = column.type == TIMESTAMPTZOID || argument_type == TIMESTAMPTZOID ? kZoneMargin : 0;
    const Wide unit = column.type == DATEOID ? USECS_PER_DAY : 1;
    // The smallest and largest values are the infinities.
    if (own_code == 0 || own_code == FilterColumn{argument_type, 0, width_of(argument_type)}.null_code()) {
        const FilterCode end = own_code == 0 ? 0 : column.null_code();
        return {{end, end}, true};
    }
    const Wide microseconds = argument_type == DATEOID ? Wide{given} * USECS_PER_DAY : given;
    return {{integer_code((microseconds - margin) / unit - 1, column.width),
             integer_code((microseconds + margin) / unit + 1, column.width)},
            false};
}

}  // namespace

FilterColumn FilterColumn::of(Relation index, int number) {
    FilterColumn column{InvalidOid, 0, 0};
    for (int i = 1; i < number; ++i)
        column = {index->rd_opcintype[i], static_cast<uint16_t>(column.offset + column.width),
                  width_of(index->rd_opcintype[i])};
    return column;
}

FilterCode FilterColumn::encode(Datum value) const {
    switch (type) {
        case BOOLOID:
            return DatumGetBool(value) ? 1 : 0;
        // pg_upgrade keeps the OIDs of enum labels.
        case ANYENUMOID:
            return DatumGetObjectId(value);
        case FLOAT4OID:
            return float_code<uint32_t>(DatumGetFloat4(value));
        case FLOAT8OID:
            return float_code<uint64_t>(DatumGetFloat8(value));
        case NUMERICOID:
            return float_code<uint64_t>(pg::call(
                [&] { return DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value)); }));
        case UUIDOID:
            return leading_bytes(DatumGetUUIDP(value)->data, UUID_LEN);
        case TEXTOID:
            return text_code(value);
        default:
            return integer_code<Wide>(integer_of(value, type), width);
    }
}

Place FilterColumn::place(Datum argument, Oid argument_type) const {
    const auto at = [](FilterCode code, bool is_exact) { return Place{{code, code}, is_exact}; };
    if (argument_type == type) {
        const FilterCode code = encode(argument);
        return at(code, type != NUMERICOID && (type != TEXTOID || is_whole_text(code)));
    }
    if (type == FLOAT8OID)
        return at(float_code<uint64_t>(double{DatumGetFloat4(argument)}), true);
    if (type == FLOAT4OID) {
        const double given = DatumGetFloat8(argument);
        const auto nearest = static_cast<float>(given);
        return at(float_code<uint32_t>(nearest), nearest == given);
    }
    if (is_time(type))
        return place_time(*this, argument, argument_type);
    const Wide given = integer_of(argument, argument_type);
    const FilterCode code = integer_code(given, width);
    return at(code, static_cast<Wide>(code) - static_cast<Wide>(integer_code<Wide>(0, width)) == given);
}

bool FilterColumn::decode(FilterCode code, Datum& value, Buffer& buffer) const {
    if (type == NUMERICOID || code == null_code() - 1 || (type == TEXTOID && !is_whole_text(code)))
        return false;
    if (type == TEXTOID) {
        int length = 0;
        for (; code != 0; code <<= 8)
            buffer.bytes[VARHDRSZ + length++] = static_cast<char>(code >> 120);
        SET_VARSIZE(buffer.bytes, VARHDRSZ + length);
        value = PointerGetDatum(buffer.bytes);
    } else if (type == FLOAT4OID) {
        value = Float4GetDatum(float_from_code(static_cast<uint32_t>(code)));
    } else {
        // The places in columns of the other types are always exact.
        value = Int64GetDatum(static_cast<int64_t>(code - integer_code<Wide>(0, width)));
    }
    return true;
}

void FilterColumn::store(FilterCode code, std::byte* row) const {
    const auto write = [&](auto word, size_t at = 0) { std::memcpy(row + offset + at, &word, sizeof word); };
    if (width == 1)
        write(static_cast<uint8_t>(code));
    else if (width == 2)
        write(static_cast<uint16_t>(code));
    else if (width == 4)
        write(static_cast<uint32_t>(code));
    else
        write(head_of(code));
    if (width == 16)
        write(static_cast<uint64_t>(code), 8);
}

}  // namespace braid::index
