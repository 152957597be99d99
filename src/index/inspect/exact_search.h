// The exact neighbours of many queries, from one pass over the rows.
#pragma once

#include <optional>
#include <vector>

#include "core/vector/screen.h"
#include "index/vector_column.h"

namespace braid::index {

// Raises an error unless k is positive and the results fit in memory.
void check_result_size(size_t queries, int k);

class ExactSearch {
public:
    struct RowId {
        Oid table;
        ItemPointerData tid;
    };
    struct Neighbor {
        double distance;
        RowId row;

        // NaN comes last, as in ORDER BY.
        bool operator<(const Neighbor& other) const;
    };

    // `distance` is the operator's function. The queries are detoasted, and outlive the search.
    ExactSearch(types::VectorType type, Metric metric, Oid distance, std::vector<Datum> queries, size_t k);

    // `value` may be toasted. Allocates in the current memory context, which may be reset after.
    void add(RowId row, Datum value);
    // For each query, nearest first.
    std::vector<std::vector<Neighbor>> finish();

private:
    void compare(RowId row, Datum value, size_t query);
    void flush();

    types::VectorType type_;
    FmgrInfo distance_{};
    std::vector<Datum> queries_;
    size_t k_;
    std::vector<std::vector<Neighbor>> nearest_;  // heaps, farthest first

    // Dense rows wait in a block for the screen.
    std::optional<Screen> screen_;
    size_t block_rows_ = 0;
    Matrix floats_;
    std::vector<RowId> rows_;
    std::vector<std::vector<char>> values_;
};

}  // namespace braid::index
