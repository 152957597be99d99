#include "core/text/document.h"

namespace braid::text {

void analyze_fields(Fields fields, Analyzer& analyzer, const FieldWeights& weights,
                    OccurrenceCallback visit) {
    // Keeps a phrase from running on into the next field.
    constexpr uint32_t kFieldGap = 32;
    uint32_t position = 0;
    for (size_t field = 0; field < fields.size(); ++field) {
        const uint32_t weight = weights[field];
        const uint32_t end = analyzer.analyze(fields[field], Offsets::no, position, [&](const Token& token) {
            visit({token.term, token.position, weight});
        });
        if (end != position)
            position = end + kFieldGap;
    }
}

QueryTerms::QueryTerms(const Query& query) {
    for (uint32_t id = 0; id < query.terms.size(); ++id) {
        const QueryTerm& term = query.terms[id];
        (term.is_prefix ? prefixes_ : whole_).add(term.text);
        (term.is_prefix ? prefix_terms_ : whole_terms_).push_back(id);
        if (term.is_prefix)
            prefix_sizes_.push_back(term.text.size());
    }
    std::sort(prefix_sizes_.begin(), prefix_sizes_.end());
    prefix_sizes_.erase(std::unique(prefix_sizes_.begin(), prefix_sizes_.end()), prefix_sizes_.end());
}

RowTerms::RowTerms(const Query& query)
    : query_(query), frequencies_(query.terms.size()), positions_(query.terms.size()) {}

void RowTerms::clear() {
    for (const uint32_t term : present_) {
        frequencies_[term] = 0;
        positions_[term].clear();
    }
    present_.clear();
}

void RowTerms::add(uint32_t term, uint32_t position, uint32_t weight) {
    if (frequencies_[term] == 0)
        present_.push_back(term);
    frequencies_[term] += weight;
    if (query_.terms[term].is_placed)
        positions_[term].push_back(position);
}

bool RowTerms::matches() {
    if (query_.alternatives.empty())
        return !present_.empty();
    return std::any_of(query_.alternatives.begin(), query_.alternatives.end(),
                       [&](const Conjunction& phrases) { return finder_.satisfies(phrases, *this); });
}

Points RowTerms::points(const Scorer& scorer, uint64_t length) const {
    const double norm = scorer.norm(length);
    Points sum = 0;
    for (const uint32_t term : present_) {
        if (query_.terms[term].repeats > 0)
            sum += Scorer::points(scorer.weight(term), static_cast<double>(frequencies_[term]), norm);
    }
    return sum;
}

void RowMatcher::read(Fields fields, Analyzer& analyzer, const FieldWeights& weights) {
    row_.clear();
    length_ = 0;
    analyze_fields(fields, analyzer, weights, [&](const Occurrence& found) {
        length_ += found.weight;
        terms_.find(found.term, [&](uint32_t term) { row_.add(term, found.position, found.weight); });
    });
}

void RowMatcher::count_in(Statistics& statistics) const {
    ++statistics.rows;
    statistics.total_length += length_;
    for (const uint32_t term : row_.present())
        ++statistics.frequencies[term];
}

}  // namespace braid::text
