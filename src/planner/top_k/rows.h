// The table's side of a TopK node: reads rows into the scan tuple, and tests them. It calls the server
// directly, and holds nothing but the server's memory and resources.
#pragma once

#include "pg/row_fetcher.h"
#include "planner/top_k/plan.h"

extern "C" {

#include "executor/executor.h"
}

namespace braid::planner {

struct RowValue {
    double number;
    bool is_null;
};

class TopKRows {
public:
    TopKRows(CustomScanState* node, bool is_negated);

    // Each makes a row current if the snapshot sees it: by its address in an index, which is that of the
    // first of its versions on the page, or by the address of that very version.
    bool fetch_indexed(ItemPointerData tid);
    bool fetch_version(ItemPointerData tid);
    // Makes each row on these pages current in turn.
    void scan_pages(BlockNumber first, BlockNumber last, FunctionRef<void()> visit);
    // Makes current a row that the executor has fetched.
    void take(TupleTableSlot* row);
    pg::RowFetcher& fetcher() { return fetcher_; }
    TupleTableSlot* table_slot() const { return table_slot_; }

    ItemPointerData version() const { return scan_slot_->tts_tid; }
    TupleTableSlot* scan_slot() const { return scan_slot_; }

    void set_value(RowValue value);
    // Computes the current row's distance, and sets it.
    RowValue compute_value(ScanKeyData& order);

    // For a row that the index gave, whose value is set.
    bool has_residual() const { return node_->ss.ps.qual != nullptr; }
    bool passes_residual() { return ExecQual(node_->ss.ps.qual, context_); }
    bool passes(TopKList conditions);
    // For any other row. It computes the value only if the conditions before its first use hold.
    bool passes_all(ScanKeyData& order, RowValue& value);

    bool has_radius() const { return plan_.list(TopKList::radius) != NIL; }
    bool is_within_radius(RowValue value);
    // A value that no row within the radius exceeds.
    float find_radius();

private:
    void split_conditions();

    CustomScanState* node_;
    TopKPlan plan_;
    ExprContext* context_;
    Relation table_;
    Snapshot snapshot_;
    pg::RowFetcher fetcher_;
    TupleTableSlot* table_slot_;
    TupleTableSlot* scan_slot_;
    bool is_negated_;
    bool is_table_slot_current_ = false;

    // For each column of the scan tuple but the last: its number in the table, or else an expression.
    struct Source {
        AttrNumber number;
        ExprState* expression;
    };
    Source* sources_;
    int value_column_;
    AttrNumber last_table_column_ = 0;

    // Compiled at first use.
    ExprState* compiled_[static_cast<int>(TopKList::count)] = {};
    ExprState* before_value_ = nullptr;
    ExprState* after_value_ = nullptr;
    bool is_split_ = false;
};

}  // namespace braid::planner
