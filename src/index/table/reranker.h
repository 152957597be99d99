// The search of every vector method: the method proposes rows by estimate, and the table decides.
#pragma once

#include <limits>
#include <memory>
#include <vector>

#include "index/search.h"

namespace braid::index {

struct Candidate {
    // A value that the row's distance is unlikely to be under: its estimate, less a margin for the code's
    // error. The margin sets how many rows are reranked. It is on the operator's scale, but squared for L2.
    float bound;
    ItemPointerData tid;
};

// The bound of a NULL vector, of a zero vector under cosine, and of every row if the query is one of those.
inline constexpr float kNoDistance = std::numeric_limits<float>::infinity();

class CandidateSource {
public:
    virtual ~CandidateSource() = default;

    // Appends rows that pass the filter, until those given so far probably include the nearest `rows`.
    // Each call asks for more than the last, and must make progress. Returns false once it has given every
    // row; rows with kNoDistance come after all the others. A row may be given twice. If the goal is exact,
    // the first call gives every row that has a distance, with bounds that hold.
    virtual bool extend(size_t rows, std::vector<Candidate>& out) = 0;
};

// Gives the candidates that the snapshot sees, in the order of their exact distances.
std::unique_ptr<Search> rerank(const SearchRequest& request, std::unique_ptr<CandidateSource> source);

// The goal's radius as a bound; kNoDistance if there is none.
float radius_bound(const SearchRequest& request);

// The query's argument, detoasted; 0 if there is no order or its argument is NULL.
Datum query_vector(const SearchRequest& request);

}  // namespace braid::index
