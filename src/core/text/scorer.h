// The BM25 formula.
#pragma once

#include "core/text/query.h"

namespace braid::text {

// Frequencies and lengths are whole numbers: each term of a field counts as its weight, in `unit`s.
class FieldWeights {
public:
    static constexpr double kMax = 1000;

    FieldWeights() = default;
    // From numbers such as "2, 1, 0.5", optionally in braces or brackets.
    explicit FieldWeights(std::string_view list);

    uint32_t operator[](size_t field) const { return field < weights_.size() ? weights_[field] : one_; }
    double unit() const { return 1.0 / one_; }
    // The same for all lists that mean the same.
    std::string to_string() const;

private:
    std::vector<uint32_t> weights_;
    uint32_t one_ = 1;
};

// What a score depends on, besides the row and the query. Those of disjoint corpora add up.
struct Statistics {
    uint64_t rows = 0;                  // not counting NULLs
    uint64_t total_length = 0;          // in units of the field weights
    std::vector<uint64_t> frequencies;  // how many rows have each term of the query

    Statistics& operator+=(const Statistics& other);
};

// A score in fixed point. Sums are exact, so the order in which a search meets the terms cannot change a
// row's score, and pruning needs no margin for rounding.
using Points = int64_t;
// A query's weights add up to under this many bits, so an error in a quotient's last two is under a point.
inline constexpr int kPointBits = 50;

class Scorer {
public:
    Scorer(const Query& query, const Statistics& statistics, double k1, double b, double unit);

    // The part of the formula's denominator that depends on a row's length. Never inlined, so that no
    // compiler can round it differently in two places.
    [[gnu::noinline]] double norm(uint64_t length) const;
    double weight(uint32_t term) const { return weights_[term]; }

    // At least 1, so that a row with a term comes before every row with none.
    static Points points(double weight, double frequency, double norm) {
        return static_cast<Points>(weight * (frequency / (frequency + norm))) + 1;
    }
    // No row with at most this frequency and at least this norm gets more.
    static Points bound(double weight, uint32_t frequency, double norm) {
        // The quotient, once rounded, need not grow with the frequency.
        return points(weight, frequency, norm) + (frequency > 1 ? 1 : 0);
    }

    double score(Points points) const { return static_cast<double>(points) * point_; }

private:
    std::vector<double> weights_;
    double fixed_norm_;
    double norm_per_length_;
    double point_;
};

}  // namespace braid::text
