// Lists the rows that pass a filter, for as long as that is cheaper than the method's own search. No estimate
// is needed, and little is lost if there turn out to be too many.
#pragma once

#include "index/filter/tree.h"
#include "index/table/reranker.h"

namespace braid::index {

class FilterTreeScan {
public:
    // `row_cost` is what the caller will spend on each row listed. Costs are in nanoseconds.
    FilterTreeScan(const SearchRequest& request, double row_cost);

    // Reads on until the list is complete, or its whole cost has passed `budget`.
    bool completes_within(double budget);
    // A row may come twice.
    const std::vector<ListedRow>& rows() const { return rows_; }

private:
    void read(const FilterLeaf& leaf);

    const Filter& filter_;
    double row_cost_;
    std::optional<FilterTree> tree_;
    // Those yet to be read, last first.
    std::vector<GroupRange> groups_;
    FilterTree::Key next_;
    double cost_ = 0;
    std::vector<ListedRow> rows_;
    std::vector<uint32_t> selected_;
};

// For a method whose rows have no fixed place: every row that passes, to be ranked from the table. Null if
// that is dearer than a search of the index, or if only rows with no distance are wanted, than reading the
// `null_pages()` that hold those.
std::unique_ptr<CandidateSource> list_if_few(const SearchRequest& request,
                                             FunctionRef<BlockNumber()> null_pages);

}  // namespace braid::index
