// The bm25query type: words, and once it is bound to an index, all else that a score depends on.
#pragma once

#include <optional>

#include "core/text/document.h"
#include "types/text/analysis.h"

namespace braid::types {

inline constexpr double kDefaultK1 = 1.2;
inline constexpr double kMaxK1 = 1000;
inline constexpr double kDefaultB = 0.75;
// Of rows, or of their total length: counts up to here are exact in a double.
inline constexpr uint64_t kMaxCount = uint64_t{1} << 53;

struct Bm25Query {
    struct Binding {
        Analysis analysis;
        double k1 = kDefaultK1;
        double b = kDefaultB;
        // The frequencies are in the order of the parsed query's terms. There may be none if there are no
        // rows.
        text::Statistics statistics{};

        bool scores_like(const Binding& other) const {
            return analysis == other.analysis && k1 == other.k1 && b == other.b;
        }
    };

    text::Syntax syntax = text::Syntax::any_word;
    std::string words;  // in the server's encoding
    std::optional<Binding> binding{};

    static Bm25Query from_bytes(std::string_view bytes);
    static Bm25Query from_datum(Datum datum);
    std::string to_bytes() const;
    Datum to_datum() const;

    text::Query parse(text::Analyzer& analyzer) const;
};

// A bound query, ready to run.
class CompiledQuery {
public:
    // Raises an error if the query is not bound, or its statistics are impossible.
    explicit CompiledQuery(const Bm25Query& query);
    CompiledQuery(const CompiledQuery&) = delete;
    CompiledQuery& operator=(const CompiledQuery&) = delete;

    const Analysis& analysis() const { return binding_.analysis; }
    text::Analyzer& analyzer() const { return *analyzer_; }
    const text::Query& query() const { return query_; }
    const text::Scorer& scorer() const { return scorer_; }

    // Analyzes a text or a text[]. The result is valid until the next call.
    text::RowMatcher& read(Datum value, bool is_array);
    // What `<@>` gives for a row with these points.
    double distance(text::Points points) const { return points > 0 ? -scorer_.score(points) : 0; }

private:
    Bm25Query::Binding binding_;
    std::shared_ptr<text::Analyzer> analyzer_;
    text::FieldWeights weights_;
    text::Query query_;
    text::Scorer scorer_;
    std::optional<text::RowMatcher> matcher_;
};

// For a query that nothing tied to an index.
Error unbound_query_error();

}  // namespace braid::types
