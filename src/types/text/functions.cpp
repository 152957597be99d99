// The functions of bm25query that need no index.
#include "core/text/highlight.h"
#include "pg/memory.h"
#include "types/text/bm25query.h"
#include "types/text/datum.h"

namespace braid::types {
namespace {

// The query of a call's second argument, compiled again only when it changes.
CompiledQuery& compiled_argument(FunctionCallInfo fcinfo) {
    struct Memo {
        std::string bytes;
        std::optional<CompiledQuery> query;
    };
    void*& extra = fcinfo->flinfo->fn_extra;
    if (extra == nullptr)
        extra = &pg::make_in_context<Memo>(fcinfo->flinfo->fn_mcxt);
    Memo& memo = *static_cast<Memo*>(extra);
    if (const std::string_view bytes = bytes_of_datum(PG_GETARG_DATUM(1));
        !memo.query || bytes != memo.bytes) {
        memo.query.reset();
        memo.bytes = bytes;
        memo.query.emplace(Bm25Query::from_bytes(bytes));
    }
    return *memo.query;
}

Datum distance(FunctionCallInfo fcinfo, bool is_array) {
    CompiledQuery& query = compiled_argument(fcinfo);
    PG_RETURN_FLOAT8(query.distance(query.read(PG_GETARG_DATUM(0), is_array).points(query.scorer())));
}

Datum matches(FunctionCallInfo fcinfo, bool is_array) {
    PG_RETURN_BOOL(compiled_argument(fcinfo).read(PG_GETARG_DATUM(0), is_array).matches());
}

Bm25Query words_argument(FunctionCallInfo fcinfo, int number, text::Syntax syntax) {
    return {syntax, std::string(bytes_of_datum(PG_GETARG_DATUM(number)))};
}

Datum highlight(FunctionCallInfo fcinfo, const Bm25Query& query) {
    if (PG_GETARG_INT32(4) < 0)
        throw Error(kInvalidParameter, "max_words must not be negative").with_hint("0 means the whole text.");
    std::string buffers[4];
    const auto argument = [&](int number, std::string& buffer) {
        return to_utf8(bytes_of_datum(PG_GETARG_DATUM(number)), buffer);
    };
    const text::HighlightStyle style{argument(2, buffers[0]), argument(3, buffers[1]),
                                     static_cast<uint32_t>(PG_GETARG_INT32(4)), PG_GETARG_BOOL(5)};
    const auto analyzer = (query.binding ? query.binding->analysis : Analysis()).analyzer();
    const std::string marked =
        text::highlight(argument(0, buffers[2]), query.parse(*analyzer), *analyzer, style);
    return text_datum(from_utf8(marked, buffers[3]));
}

}  // namespace

BRAID_FUNCTION(bm25_distance) {
    return distance(fcinfo, false);
}

BRAID_FUNCTION(bm25_distance_of_array) {
    return distance(fcinfo, true);
}

BRAID_FUNCTION(bm25_match) {
    return matches(fcinfo, false);
}

BRAID_FUNCTION(bm25_match_of_array) {
    return matches(fcinfo, true);
}

// The planner replaces each short form that it can find an index for.
BRAID_FUNCTION(bm25_short_form) {
    throw unbound_query_error();
}

BRAID_FUNCTION(bm25_any_word_query) {
    return words_argument(fcinfo, 0, text::Syntax::any_word).to_datum();
}

BRAID_FUNCTION(bm25_websearch_query) {
    return words_argument(fcinfo, 0, text::Syntax::websearch).to_datum();
}

BRAID_FUNCTION(bm25_bind_like) {
    Bm25Query query = Bm25Query::from_datum(PG_GETARG_DATUM(0));
    const Bm25Query model = Bm25Query::from_datum(PG_GETARG_DATUM(1));
    if (query.binding || !model.binding)
        return PG_GETARG_DATUM(0);
    query.binding = {model.binding->analysis, model.binding->k1, model.binding->b};
    return query.to_datum();
}

BRAID_FUNCTION(bm25_merge) {
    Bm25Query sum = Bm25Query::from_datum(PG_GETARG_DATUM(0));
    const Bm25Query other = Bm25Query::from_datum(PG_GETARG_DATUM(1));
    if (!sum.binding || !other.binding)
        throw Error(kInvalidParameter, "only bound queries can be merged")
            .with_hint("Give to_bm25query an index_name.");
    if (sum.words != other.words || sum.syntax != other.syntax || !sum.binding->scores_like(*other.binding))
        throw Error(kInvalidParameter, "queries to merge must have the same words and index options");
    text::Statistics& statistics = sum.binding->statistics;
    statistics += other.binding->statistics;
    if (statistics.rows > kMaxCount || statistics.total_length > kMaxCount)
        throw Error(kValueOutOfRange, "the merged statistics are out of range");
    return sum.to_datum();
}

BRAID_FUNCTION(bm25_highlight) {
    return highlight(fcinfo, Bm25Query::from_datum(PG_GETARG_DATUM(1)));
}

BRAID_FUNCTION(bm25_highlight_words) {
    return highlight(fcinfo, words_argument(fcinfo, 1, text::Syntax::any_word));
}

}  // namespace braid::types
