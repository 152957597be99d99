#include "types/text/datum.h"

#include <array>

#include "pg/detoast.h"

extern "C" {
#include "catalog/pg_conversion.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "mb/pg_wchar.h"
#include "utils/array.h"
#include "utils/builtins.h"
}

namespace braid::types {
namespace {

bool needs_conversion() {
    return GetDatabaseEncoding() != PG_UTF8 && GetDatabaseEncoding() != PG_SQL_ASCII;
}

Oid find_conversion(int from, int to) {
    const Oid function = pg::call(FindDefaultConversion, PG_CATALOG_NAMESPACE, from, to);
    if (!OidIsValid(function))
        throw Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                    strformat("bm25 does not support the encoding %s", GetDatabaseEncodingName()));
    return function;
}

std::string_view convert(std::string_view text, Oid function, int from, int to, std::string& buffer) {
    std::array<char, BLCKSZ> piece;
    buffer.clear();
    while (!text.empty()) {
        check_interrupts();
        const int taken = pg::call(
            pg_do_encoding_conversion_buf, function, from, to,
            reinterpret_cast<unsigned char*>(const_cast<char*>(text.data())), static_cast<int>(text.size()),
            reinterpret_cast<unsigned char*>(piece.data()), static_cast<int>(piece.size()), true);
        buffer += taken > 0 ? piece.data() : "?";
        text.remove_prefix(
            std::min<size_t>(taken > 0 ? taken : pg_encoding_mblen(from, text.data()), text.size()));
    }
    return buffer;
}

}  // namespace

std::string_view bytes_of_datum(Datum datum) {
    const char* value = DatumGetPointer(pg::detoast(datum));
    return {VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
}

Datum text_datum(std::string_view text) {
    return PointerGetDatum(pg::call(cstring_to_text_with_len, text.data(), static_cast<int>(text.size())));
}

std::string_view to_utf8(std::string_view text, std::string& buffer) {
    if (!needs_conversion())
        return text;
    static const Oid function = find_conversion(GetDatabaseEncoding(), PG_UTF8);
    return convert(text, function, GetDatabaseEncoding(), PG_UTF8, buffer);
}

std::string_view from_utf8(std::string_view text, std::string& buffer) {
    if (!needs_conversion())
        return text;
    static const Oid function = find_conversion(PG_UTF8, GetDatabaseEncoding());
    return convert(text, function, PG_UTF8, GetDatabaseEncoding(), buffer);
}

TextFields::TextFields(Datum datum, bool is_array) : is_array_(is_array) {
    if (is_array) {
        Datum* values = nullptr;
        bool* nulls = nullptr;
        int count = 0;
        pg::call([&] {
            deconstruct_array(DatumGetArrayTypeP(datum), TEXTOID, -1, false, TYPALIGN_INT, &values, &nulls,
                              &count);
        });
        for (int i = 0; i < count; ++i)
            elements_.push_back(nulls[i] ? std::string_view() : bytes_of_datum(values[i]));
    } else {
        single_ = bytes_of_datum(datum);
    }
    if (!needs_conversion())
        return;
    const std::span<std::string_view> fields = is_array ? std::span(elements_) : std::span(&single_, 1);
    buffers_.resize(fields.size());
    for (size_t i = 0; i < fields.size(); ++i)
        fields[i] = to_utf8(fields[i], buffers_[i]);
}

}  // namespace braid::types
