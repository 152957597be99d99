// Reciprocal rank fusion (Cormack, Clarke and Buettcher, SIGIR 2009).
#pragma once

namespace braid::fusion {

constexpr double kDefaultRrfK = 60;

// What one place in one ranking adds to a row's score: weight / (k + rank). Throws for a rank under 1, a
// negative k, or a weight that is not finite.
double rrf_term(double rank, double k, double weight);

}  // namespace braid::fusion
