// One row's text, analyzed: for storing, or for testing against a query without an index.
#pragma once

#include "core/text/scorer.h"
#include "core/text/term_table.h"

namespace braid::text {

// One term at one position of a row.
struct Occurrence {
    std::string_view term;
    uint32_t position;
    uint32_t weight;
};

using OccurrenceCallback = FunctionRef<void(const Occurrence&)>;
// Calls its argument with each occurrence of one row.
using Occurrences = FunctionRef<void(OccurrenceCallback)>;

// A text is one field; an array's NULL elements are empty ones.
using Fields = std::span<const std::string_view>;

void analyze_fields(Fields fields, Analyzer& analyzer, const FieldWeights& weights, OccurrenceCallback visit);

// Finds the terms of a query that a term of a row counts for: itself, and its prefixes.
class QueryTerms {
public:
    explicit QueryTerms(const Query& query);

    template <class Visit>
    void find(std::string_view term, Visit visit) const {
        if (const uint32_t id = whole_.find(term); id != TermTable::kAbsent)
            visit(whole_terms_[id]);
        find_prefixes(term, visit);
    }
    template <class Visit>
    void find_prefixes(std::string_view term, Visit visit) const {
        for (const size_t size : prefix_sizes_) {
            if (size > term.size())
                break;
            if (const uint32_t id = prefixes_.find(term.substr(0, size)); id != TermTable::kAbsent)
                visit(prefix_terms_[id]);
        }
    }

private:
    TermTable whole_;
    TermTable prefixes_;
    std::vector<uint32_t> whole_terms_;
    std::vector<uint32_t> prefix_terms_;
    std::vector<size_t> prefix_sizes_;
};

// What one row has of a query's terms. The query must outlive it.
class RowTerms {
public:
    explicit RowTerms(const Query& query);

    void clear();
    // Each term's occurrences come in order of position.
    void add(uint32_t term, uint32_t position, uint32_t weight);

    bool has(uint32_t term) const { return frequencies_[term] > 0; }
    std::span<const uint32_t> positions(uint32_t term) const { return positions_[term]; }
    std::span<const uint32_t> present() const { return present_; }

    bool matches();
    // Whether or not the row matches.
    Points points(const Scorer& scorer, uint64_t length) const;

private:
    const Query& query_;
    std::vector<uint64_t> frequencies_;
    std::vector<std::vector<uint32_t>> positions_;
    std::vector<uint32_t> present_;
    PhraseFinder finder_;
};

// Runs a query on one text after another.
class RowMatcher {
public:
    explicit RowMatcher(const Query& query) : terms_(query), row_(query) {}

    void read(Fields fields, Analyzer& analyzer, const FieldWeights& weights);

    bool matches() { return row_.matches(); }
    Points points(const Scorer& scorer) { return matches() ? row_.points(scorer, length_) : 0; }
    // Adds the row to statistics that have a frequency for each term.
    void count_in(Statistics& statistics) const;

private:
    QueryTerms terms_;
    RowTerms row_;
    uint64_t length_ = 0;
};

}  // namespace braid::text
