#include "core/lists/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"

namespace braid::lists {
namespace {

// The shares of the allowed misses that go to unread lists and to rows that are not reranked. The rest is
// for queries that are harder than stored rows, as questions are when the rows are passages.
constexpr double kListMisses = 0.25;
constexpr double kRerankMisses = 0.1;

constexpr float kTruthMargin = 3.2F;
constexpr float kLeastMargin = 0.5F;
constexpr float kNearCopy = 0.25F;
// A query that reranks more rows than this wants finer codes. For hashing, those are whole vectors in every
// table, which cost far more.
constexpr size_t kCrowd = 1200;
constexpr size_t kHashedCrowd = 3 * kCrowd;

class OtherRows final : public RowTest {
public:
    explicit OtherRows(RowAddress self) : self_(self.number()) {}

    size_t select(const std::byte*, size_t rows, uint32_t*) const override { return rows; }
    bool accepts(RowAddress address) const override { return address.number() != self_; }

private:
    uint64_t self_;
};

struct Neighbor {
    double distance;
    ShortlistedRow row;
};

}  // namespace

float Histogram::upper_edge(int bin) {
    return bin == kBins - 1 ? kUnbounded : std::exp2(static_cast<float>(bin - kBinOfOne) / kBinsPerOctave);
}

void Histogram::add(float value) {
    const float bin = value > 0 ? std::ceil(std::log2(value) * kBinsPerOctave) + kBinOfOne : 0;
    ++counts_[static_cast<size_t>(std::clamp<float>(bin, 0, kBins - 1))];
}

void Histogram::merge(const Histogram& other) {
    for (int bin = 0; bin < kBins; ++bin)
        counts_[bin] += other.counts_[bin];
}

size_t Histogram::total() const {
    return std::accumulate(counts_.begin(), counts_.end(), size_t{0});
}

float Histogram::top(double share) const {
    const double allowed = share * static_cast<double>(total());
    int bin = kBins - 1;
    for (size_t above = counts_[bin]; bin > 0 && static_cast<double>(above) <= allowed; above += counts_[bin])
        --bin;
    return upper_edge(bin);
}

double Histogram::share_above(float value) const {
    size_t above = 0;
    for (int bin = kBins - 1; bin >= 0 && upper_edge(bin) > value; --bin)
        above += counts_[bin];
    return static_cast<double>(above) / static_cast<double>(std::max<size_t>(1, total()));
}

void Calibration::measure(const Model& model, ListStore& store, std::span<const float> query, RowAddress self,
                          ExactDistance exact) {
    const OtherRows others(self);
    Shortlist shortlist(kMeasuredRows, &others);
    Prober prober(model, query);
    // Near copies make a stored row an easy query, and a new query may have none. Half the queries skip them.
    if (queries_ % 2 == 1 && model.shape().metric != Metric::inner_product)
        shortlist.ignore_nearer_than(kNearCopy * prober.squared_residual());
    prober.search_deeply(kTruthMargin, store, shortlist);
    std::vector<ShortlistedRow> rows = shortlist.take();
    std::ranges::sort(rows, {}, &ShortlistedRow::bound);

    const size_t crowd = model.shape().hash_bits > 0 ? kHashedCrowd : kCrowd;
    std::vector<Neighbor> nearest;
    std::vector<double> distances;
    for (const ShortlistedRow& row : rows) {
        if (distances.size() > 2 * crowd ||
            (nearest.size() == kMeasuredRows && row.bound > nearest.back().distance))
            break;
        check_interrupts();
        if (const std::optional<double> distance = exact(row.address)) {
            distances.push_back(*distance);
            nearest.insert(std::ranges::upper_bound(nearest, *distance, {}, &Neighbor::distance),
                           {*distance, row});
            nearest.resize(std::min(nearest.size(), kMeasuredRows));
        }
    }

    ++queries_;
    if (nearest.empty())
        return;
    // No code could tell rows apart that tie.
    const double farthest = nearest.back().distance;
    crowded_queries_ += distances.size() - std::ranges::count(distances, farthest) > crowd;
    const float limit = std::min(shortlist.cutoff(), static_cast<float>(farthest));
    for (const Neighbor& neighbor : nearest) {
        reaches_.add(prober.remoteness(neighbor.row.rank, shortlist.cutoff()));
        // Where floats ran out, nothing was measured, and a query of another length may need any margin.
        const float margin = (neighbor.row.estimate - limit) / neighbor.row.error;
        margins_.add(std::isfinite(margin) && std::isfinite(neighbor.row.error) &&
                             neighbor.row.error > kLeastDistance
                         ? margin
                         : kTruthMargin);
    }
}

void Calibration::merge(const Calibration& other) {
    queries_ += other.queries_;
    crowded_queries_ += other.crowded_queries_;
    reaches_.merge(other.reaches_);
    margins_.merge(other.margins_);
}

Effort Calibration::effort_for(double target_recall) const {
    const double misses = 1 - target_recall;
    const auto samples = static_cast<double>(reaches_.total());
    if (misses <= 0 || samples == 0)
        return {};
    // A share too small for the sample to show gets every list, or a margin that a normal error hardly
    // passes.
    constexpr double kLeastCount = 3;
    Effort effort{.margin = std::max(margins_.top(kRerankMisses * misses), kLeastMargin)};
    if (kListMisses * misses * samples >= kLeastCount)
        effort.reach = reaches_.top(kListMisses * misses);
    if (kRerankMisses * misses * samples < kLeastCount)
        effort.margin =
            std::max(effort.margin, static_cast<float>(std::sqrt(-std::log(kRerankMisses * misses))));
    return effort;
}

double Calibration::recall_at(const Effort& effort) const {
    return (1 - reaches_.share_above(effort.reach)) * (1 - margins_.share_above(effort.margin));
}

}  // namespace braid::lists
