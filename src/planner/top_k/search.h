// One run of a TopK node: finds the rows in order, and chooses how as it learns how many pass.
// No function here holds an object with a destructor, so the server is called directly.
#pragma once

#include <optional>

#include "index/scan.h"
#include "planner/top_k/row_bitmap.h"
#include "planner/top_k/row_queue.h"
#include "planner/top_k/rows.h"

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
        // No row may be read by the index, or tested for its keys, before the policy has passed it.
        bool must_avoid_index;
        TopKStrategies& strategies;
    };

    explicit TopKSearch(const Inputs& inputs);

    // Makes the next row current in TopKRows.
    bool next();
    // Not called after an error.
    void close() { queue_.clear(); }

private:
    using Wanted = index::SearchGoal::Wanted;

    Part part_of(RowValue value) const;
    QueuedRow queued(RowValue value, ItemPointerData tid, bool is_tested) const;
    bool give(const QueuedRow& row);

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
    Cost walk_cost() const;
    bool may_start_again() const;
    bool is_worth_a_trial() const;
    void end_trial();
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

    RowQueue queue_;
    // By visible version, so that a change of strategy gives no row twice.
    index::RowSet given_;
    double last_number_;

    // What the index is asked for now; nothing once every row has been queued.
    std::optional<Wanted> search_;
    bool is_search_open_ = false;
    // The index may end its search at the radius, without giving a row past it.
    bool is_cut_at_radius_ = false;
    bool is_exact_;
    // Every row has been ranked without the index, so the strategy changes no more.
    bool is_ranked_ = false;
    // Most rows that a bitmap is unsure of do pass, so only those whose turn comes are tested.
    bool tests_when_given_ = false;
    // Since the searches last began.
    double hits_ = 0;
    double passed_ = 0;
    // Not 0 while a short search tests the planner's estimate.
    double trial_hits_ = 0;
    double selectivity_;
    double expected_pass_rate_;
    double join_selectivity_;

    std::optional<RowBitmap> bitmap_;
    std::optional<index::RowSet> allowed_;
};

}  // namespace braid::planner
