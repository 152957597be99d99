#include "types/text/bm25query.h"

#include "types/text/datum.h"

namespace braid::types {
namespace {

constexpr uint8_t kFormatVersion = 1;

const Bm25Query::Binding& binding_of(const Bm25Query& query) {
    if (!query.binding)
        throw unbound_query_error();
    return *query.binding;
}

const text::Statistics& checked(text::Statistics& statistics, const text::Query& query) {
    if (statistics.rows == 0 && statistics.frequencies.empty())
        statistics.frequencies.resize(query.terms.size());
    if (statistics.frequencies.size() != query.terms.size())
        throw Error(kDataException, "the statistics of a bm25query do not fit its words")
            .with_hint("Make it again with to_bm25query; it may come from another version of the analyzer.");
    for (const uint64_t frequency : statistics.frequencies) {
        if (frequency > statistics.rows)
            throw Error(kDataException, "a term of a bm25query is in more rows than there are");
    }
    return statistics;
}

}  // namespace

Error unbound_query_error() {
    return Error(ERRCODE_UNDEFINED_OBJECT, "could not tell which bm25 index the query is for")
        .with_detail("The operand is not a column or expression with a bm25 index.")
        .with_hint(
            "Name an index, as in to_bm25query('words', 'index_name'), or make one with CREATE INDEX ... "
            "USING bm25.");
}

std::string Bm25Query::to_bytes() const {
    std::string bytes;
    bytes.reserve(words.size() + 96);
    text::put(bytes, kFormatVersion);
    text::put(bytes, syntax);
    text::put_string(bytes, words);
    if (!binding)
        return bytes;
    text::put_string(bytes, binding->analysis.language);
    text::put(bytes, binding->analysis.stopwords);
    text::put_string(bytes, binding->analysis.text_config);
    text::put_string(bytes, binding->analysis.field_weights);
    text::put(bytes, binding->k1);
    text::put(bytes, binding->b);
    text::put_varint(bytes, binding->statistics.rows);
    text::put_varint(bytes, binding->statistics.total_length);
    for (const uint64_t frequency : binding->statistics.frequencies)
        text::put_varint(bytes, frequency);
    return bytes;
}

Bm25Query Bm25Query::from_bytes(std::string_view bytes) {
    text::Decoder rest(bytes);
    if (rest.get<uint8_t>() != kFormatVersion)
        throw Error(ERRCODE_DATA_CORRUPTED, "a stored bm25query has an unknown format version");
    Bm25Query query{rest.get<text::Syntax>(), std::string(rest.string())};
    if (rest.done())
        return query;
    Binding& binding = query.binding.emplace(Binding{{std::string(rest.string()), rest.get<uint8_t>() != 0,
                                                      std::string(rest.string()), std::string(rest.string())},
                                                     rest.get<double>(),
                                                     rest.get<double>(),
                                                     {rest.varint(), rest.varint(), {}}});
    binding.statistics.frequencies.reserve(rest.rest().size());
    while (!rest.done())
        binding.statistics.frequencies.push_back(rest.varint());
    return query;
}

Bm25Query Bm25Query::from_datum(Datum datum) {
    return from_bytes(bytes_of_datum(datum));
}

Datum Bm25Query::to_datum() const {
    return text_datum(to_bytes());
}

text::Query Bm25Query::parse(text::Analyzer& analyzer) const {
    std::string buffer;
    return text::parse_query(to_utf8(words, buffer), syntax, analyzer);
}

CompiledQuery::CompiledQuery(const Bm25Query& query)
    : binding_(binding_of(query)),
      analyzer_(binding_.analysis.analyzer()),
      weights_(binding_.analysis.field_weights),
      query_(query.parse(*analyzer_)),
      scorer_(query_, checked(binding_.statistics, query_), binding_.k1, binding_.b, weights_.unit()) {}

text::RowMatcher& CompiledQuery::read(Datum value, bool is_array) {
    if (!matcher_)
        matcher_.emplace(query_);
    matcher_->read(TextFields(value, is_array).get(), *analyzer_, weights_);
    return *matcher_;
}

}  // namespace braid::types
