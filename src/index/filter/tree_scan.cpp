#include "index/filter/tree_scan.h"

#include <algorithm>
#include <cmath>

#include "index/speeds.h"

namespace braid::index {
namespace {

class ListedSource final : public CandidateSource {
public:
    explicit ListedSource(std::vector<ListedRow> rows) : rows_(std::move(rows)) {}

    bool extend(size_t, std::vector<Candidate>& out) override {
        for (const ListedRow& row : std::exchange(rows_, {}))
            out.push_back({-kNoDistance, row.tid});
        return false;
    }

private:
    std::vector<ListedRow> rows_;
};

// A search reads the whole index when up to a hundred rows pass, and about 10 / sqrt(rows) of it when more
// do. This is where that equals the cost of the rows.
double rows_worth_a_search(const SearchRequest& request) {
    const double whole_index = pg::page_count(request.index) * kPageNanoseconds / kTableRowNanoseconds;
    return request.goal.is_exact ? whole_index : std::min(whole_index, std::pow(10 * whole_index, 2.0 / 3));
}

}  // namespace

FilterTreeScan::FilterTreeScan(const SearchRequest& request, double row_cost)
    : filter_(request.filter), row_cost_(row_cost) {
    if (filter_.accepts_all() || !tree_.emplace(request.index).exists()) {
        tree_.reset();
        return;
    }
    groups_ = filter_.groups();
    std::ranges::reverse(groups_);
}

bool FilterTreeScan::completes_within(double budget) {
    if (!tree_)
        return false;
    while (!groups_.empty() && cost_ <= budget) {
        const std::optional<FilterTree::Key> next = tree_->read(std::max(next_, {groups_.back().low, 0}),
                                                                [&](const FilterLeaf& leaf) { read(leaf); });
        while (!groups_.empty() && (!next || groups_.back().high < next->group))
            groups_.pop_back();
        next_ = next.value_or(next_);
    }
    return groups_.empty();
}

void FilterTreeScan::read(const FilterLeaf& leaf) {
    selected_.resize(std::max(selected_.size(), leaf.size()));
    const size_t count = filter_.select(leaf.filter_bytes(0), leaf.stride(), leaf.size(), selected_.data());
    const size_t before = rows_.size();
    const RowSet* allowed = filter_.allowed();
    for (const uint32_t position : std::span(selected_).first(count))
        if (const ListedRow row = leaf[position];
            allowed == nullptr || allowed->contains(pg::tid_number(row.tid)))
            rows_.push_back(row);
    cost_ += kPageNanoseconds + static_cast<double>(leaf.size()) * kTreeTestNanoseconds +
             static_cast<double>(allowed != nullptr ? count : 0) * kTreeLookupNanoseconds +
             static_cast<double>(rows_.size() - before) * row_cost_;
}

std::unique_ptr<CandidateSource> list_if_few(const SearchRequest& request,
                                             FunctionRef<BlockNumber()> null_pages) {
    if (request.filter.accepts_all() || query_vector(request) == 0)
        return nullptr;
    const double most_rows = request.goal.wanted == SearchGoal::Wanted::all
                                 ? rows_worth_a_search(request)
                                 : null_pages() * kNullPageNanoseconds / kTableRowNanoseconds;
    if (most_rows == 0)
        return nullptr;
    FilterTreeScan scan(request, kTableRowNanoseconds);
    if (!scan.completes_within(most_rows * kTableRowNanoseconds) ||
        static_cast<double>(scan.rows().size()) > most_rows)
        return nullptr;
    request.counts.strategy = "filter tree";
    request.counts.visited += scan.rows().size();
    return std::make_unique<ListedSource>(scan.rows());
}

}  // namespace braid::index
