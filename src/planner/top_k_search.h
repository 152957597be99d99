// One run of a TopK node: finds the rows in order, and chooses how as it learns how many pass.
// No function here holds an object with a destructor, so the server is called directly.
#pragma once

#include <optional>
#include <vector>

#include "index/scan.h"
#include "planner/row_bitmap.h"
#include "planner/top_k_rows.h"

namespace braid::planner {

// For EXPLAIN ANALYZE: which ways were used, over all runs.
struct TopKStrategies {
    bool index = false;
    bool index_within_bitmap = false;
    bool exact_by_index = false;
    bool exact_by_bitmap = false;
    bool exact_by_table = false;
    uint64_t rows_ranked = 0;
};

class TopKSearch {
public:
    struct Inputs {
        const TopKSettings& settings;
        TopKRows& rows;
        PlanState* node;
        IndexScanDesc scan;
        // The order's key, then the others, with their arguments.
        ScanKeyData* keys;
        // Null if there is none.
        PlanState* bitmap;
        // LIMIT plus OFFSET, or the planner's guess; infinite for every row.
        double wanted_rows;
        TopKStrategies& strategies;
    };

    explicit TopKSearch(const Inputs& inputs);

    // Makes the next row current in TopKRows.
    bool next();

private:
    using Wanted = index::SearchGoal::Wanted;

    // The parts of the output, in their order.
    enum class Part : uint8_t { leading_nulls, leading_not_numbers, numbers, late, not_numbers, nulls };

    struct Row {
        // 0 unless it is in the part of numbers or of late rows.
        double number;
        ItemPointerData tid;
        Part part;
        // It has passed the conditions, and `tid` is of its visible version; or else it needs no test.
        bool is_tested;

        bool operator>(const Row& other) const;
    };

    Part part_of(RowValue value) const;
    void enqueue(RowValue value, ItemPointerData tid, bool is_tested);
    void release_late_rows();
    bool give(const Row& row);

    void gather();
    void announce_queue();
    void begin_searches();
    void open_search();
    void end_search();
    void read_hit();
    bool is_sought(Part part) const;
    bool passes(const index::Hit& hit, RowValue value);
    void count_rejected_row() const;
    void stop_at_radius();

    double pass_rate() const;
    double rows_to_find() const;
    void choose_strategy();
    void read_bitmap();
    Cost bitmap_rank_cost() const;
    void rank_exactly();
    void rank_bitmap_rows();
    void rank_current_row(bool needs_test);

    Inputs in_;
    const TopKSettings& settings_;
    const TopKCosts& costs_;
    TopKRows& rows_;

    // A heap, first row first.
    std::vector<Row> queue_;
    // Rows found after a farther one was given.
    std::vector<Row> late_;
    // By visible version, so that a change of strategy gives no row twice.
    index::RowSet given_;
    double last_number_;

    // What the index is asked for now; nothing once every row has been queued.
    std::optional<Wanted> search_;
    bool is_search_open_ = false;
    bool is_exact_;
    // Since the searches last began.
    double hits_ = 0;
    double passed_ = 0;
    double selectivity_;
    double expected_pass_rate_;
    double join_selectivity_;

    std::optional<RowBitmap> bitmap_;
    std::optional<index::RowSet> allowed_;
};

}  // namespace braid::planner
