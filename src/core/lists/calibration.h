// What it takes to find the true neighbours, measured with stored rows as queries. The whole distribution
// is kept, so any target can be served without measuring again.
#pragma once

#include <array>
#include <optional>

#include "core/lists/search.h"

namespace braid::lists {

// Counts of positive values, in bins an eighth of an octave wide.
class Histogram {
public:
    void add(float value);
    void merge(const Histogram& other);
    size_t total() const;
    // A value that at most this share of the counts exceed.
    float top(double share) const;
    double share_above(float value) const;

private:
    static constexpr int kBins = 192;
    static constexpr int kBinsPerOctave = 8;
    static constexpr int kBinOfOne = 80;

    static float upper_edge(int bin);

    std::array<uint16_t, kBins> counts_{};
};

// A row's exact distance from the query, if the row exists.
using ExactDistance = FunctionRef<std::optional<double>(RowAddress)>;

// It is stored as it lies in memory.
class Calibration {
public:
    static constexpr uint32_t kQueries = 360;

    // `query` is the vector of the row at `self`, which is no neighbour of its own.
    void measure(const Model& model, ListStore& store, std::span<const float> query, RowAddress self,
                 ExactDistance exact);
    // For a query that could not be made.
    void skip() { ++queries_; }
    void merge(const Calibration& other);

    uint32_t queries() const { return queries_; }
    bool is_complete() const { return queries_ >= kQueries; }
    // Many queries had to rerank too many rows.
    bool is_too_coarse() const { return 3 * crowded_queries_ > queries_; }

    Effort effort_for(double target_recall) const;
    double recall_at(const Effort& effort) const;

private:
    uint32_t queries_ = 0;
    uint32_t crowded_queries_ = 0;
    Histogram reaches_;
    Histogram margins_;
};

}  // namespace braid::lists
