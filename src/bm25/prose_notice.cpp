#include "bm25/prose_notice.h"

#include <algorithm>

extern "C" {
#include "access/detoast.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
}

namespace braid::bm25 {
namespace {

// Longer than a name, a UUID or a SHA-256.
constexpr size_t kLongValueBytes = 80;
// An index is often made before its table has rows.
constexpr std::string_view kProseNames[] = {"abstract", "body", "content", "description",
                                            "summary",  "text", "title"};

bool is_text(Relation index, int column) {
    const Oid type = TupleDescAttr(RelationGetDescr(index), column)->atttypid;
    return type == TEXTOID || type == VARCHAROID;
}

// The column's name, or its expression, as SQL.
const char* key_of(Relation index, int column) {
    return pg::call([&] {
        return TextDatumGetCString(DirectFunctionCall3(pg_get_indexdef_ext,
                                                       ObjectIdGetDatum(RelationGetRelid(index)),
                                                       Int32GetDatum(column + 1), BoolGetDatum(false)));
    });
}

}  // namespace

void ProseNotice::add_row(Relation index, const Datum* values, const bool* nulls) {
    for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(index); ++column) {
        if (!nulls[column] && is_text(index, column) &&
            pg::call(toast_raw_datum_size, values[column]) > kLongValueBytes)
            ++long_values_[column];
    }
}

void ProseNotice::report(Relation index, uint64_t rows) const {
    for (int column = 1; column < IndexRelationGetNumberOfKeyAttributes(index); ++column) {
        const char* name = NameStr(TupleDescAttr(RelationGetDescr(index), column)->attname);
        if (long_values_[column] <= rows / 4 && std::ranges::find(kProseNames, name) == std::end(kProseNames))
            continue;
        const std::string hint = hint_to_search(index, column);
        if (hint.empty())
            continue;
        const char* key = key_of(index, column);
        pg::call([&] {
            ereport(NOTICE,
                    errmsg("%s is only a filter column of index \"%s\", so its words are not searched", key,
                           RelationGetRelationName(index)),
                    errhint("%s", hint.c_str()));
        });
        return;
    }
}

std::string hint_to_search(Relation index, int column) {
    if (!is_text(index, 0) || !is_text(index, column))
        return {};
    return strformat(
        "To search both columns, use bm25 ((ARRAY[%s, %s]::text[])), and write the same array in the query.",
        key_of(index, 0), key_of(index, column));
}

}  // namespace braid::bm25
