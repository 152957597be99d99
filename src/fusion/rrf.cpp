#include "fusion/rrf.h"

#include <cmath>

#include "pg/fence.h"

namespace braid::fusion {

double rrf_term(double rank, double k, double weight) {
    if (std::isnan(rank) || rank < 1) {
        throw Error(kInvalidParameter, strformat("rank must be at least 1, not %g", rank))
            .with_hint("Pass a row's place in a ranking, as row_number() gives it, and not its score.");
    }
    if (std::isnan(k) || k < 0) {
        throw Error(kInvalidParameter, strformat("k must be at least 0, not %g", k));
    }
    if (!std::isfinite(weight)) {
        throw Error(kInvalidParameter, strformat("weight must be finite, not %g", weight));
    }
    return weight / (k + rank);
}

// The step of all three aggregates: (score, rank [, k [, weight]]). As with sum, a NULL term is skipped,
// and the score is NULL until there is a term.
BRAID_FUNCTION(braid_rrf_accum) {
    for (int i = 1; i < PG_NARGS(); ++i) {
        if (PG_ARGISNULL(i)) {
            fcinfo->isnull = PG_ARGISNULL(0);
            return PG_GETARG_DATUM(0);
        }
    }
    const double k = PG_NARGS() > 2 ? PG_GETARG_FLOAT8(2) : kDefaultRrfK;
    const double weight = PG_NARGS() > 3 ? PG_GETARG_FLOAT8(3) : 1;
    const double score =
        (PG_ARGISNULL(0) ? 0 : PG_GETARG_FLOAT8(0)) + rrf_term(PG_GETARG_FLOAT8(1), k, weight);
    if (std::isinf(score)) {
        throw Error(kValueOutOfRange, "value out of range: overflow");
    }
    return Float8GetDatum(score);
}

}  // namespace braid::fusion
