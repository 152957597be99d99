// All that a forged bm25query can bring to the core: words in either syntax, field weights, k1, b and
// statistics. The server parses the JSON around them. Whatever is accepted must score and highlight sanely.
#include <cmath>

#include "core/text/document.h"
#include "core/text/highlight.h"
#include "fuzz.h"
#include "text_input.h"

namespace braid::fuzz {
namespace {

// From 0 to 2^53, the range that the type's input function allows.
uint64_t count_from(uint8_t byte) {
    return (uint64_t{1} << byte % 55) / 2;
}

void check_terms(const text::Query& query) {
    for (const auto& conjunction : query.alternatives) {
        for (const auto& phrase : conjunction) {
            require(!phrase.slots.empty(), "a phrase has a word");
            for (const auto& slot : phrase.slots) {
                require(
                    std::ranges::all_of(slot.terms, [&](uint32_t term) { return term < query.terms.size(); }),
                    "a phrase names the query's terms");
            }
        }
    }
}

}  // namespace

void test_one(std::string_view bytes) {
    TextInput input(bytes);
    const auto analyzer = input.analyzer();
    const auto syntax = input.byte() % 2 == 0 ? text::Syntax::any_word : text::Syntax::websearch;
    const double k1 = std::pow(input.byte() / 25.5, 3);
    const double b = input.byte() / 255.0;
    text::Statistics statistics{count_from(input.byte()), count_from(input.byte()), {}};
    const uint64_t frequency = std::min(statistics.rows, count_from(input.byte()));
    const text::Query query = text::parse_query(input.text(), syntax, *analyzer);
    check_terms(query);
    statistics.frequencies.assign(query.terms.size(), frequency);

    const std::array fields = {input.text(), input.text()};
    text::FieldWeights weights;
    if (!accepts([&] { weights = text::FieldWeights(input.text()); })) {
        return;
    }
    require(text::FieldWeights(weights.to_string()).to_string() == weights.to_string(), "weights read back");
    const text::Scorer scorer(query, statistics, k1, b, weights.unit());
    text::RowMatcher matcher(query);
    matcher.read(fields, *analyzer, weights);
    const double score = scorer.score(matcher.points(scorer));
    require(std::isfinite(score) && score >= 0, "a score is a number, and not negative");

    // The tags are a byte that no text holds.
    const std::string_view tag("\0", 1);
    std::string marked = text::highlight(fields[0], query, *analyzer, {tag, tag, 0, false});
    std::erase(marked, '\0');
    require(marked == fields[0], "highlighting only adds tags");
    const std::string snippet = text::highlight(fields[0], query, *analyzer, {"[", "]", 3, true});
    require(snippet.find('<') == std::string::npos, "a snippet is escaped");
}

}  // namespace braid::fuzz
