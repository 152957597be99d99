// The plan of a TopK node, as the planner leaves it for the executor. README.md describes the node.
#pragma once

#include "index/cost.h"
#include "pg/list.h"
#include "planner/top_k/index_key.h"

extern "C" {
#include "nodes/extensible.h"
}

namespace braid::planner {

// What each way of finding the rows takes of the processor, for the choice among them at run time.
struct TopKCosts {
    index::SearchCosts search;
    // To fetch a row and test it, and to compute its distance.
    Cost fetch;
    Cost distance;
    // To test every row of the table, and to rank those that pass.
    Cost table;
    // To make the bitmap, and then to find the rows in the better way that it offers.
    Cost bitmap;
    double rows_per_page;

    Cost per_hit() const { return search.row + fetch; }
    Cost exact_over(double rows) const { return rows * (fetch + distance); }
};

struct TopKSettings {
    Oid index;
    bool is_approximate;
    // The query wants every row.
    bool is_exact;
    // Where the rows without a number go; by default they follow the others, NaN and then NULL.
    bool nulls_lead;
    bool not_numbers_lead;
    bool has_not_numbers;
    bool is_negated;
    bool is_under_policy;
    bool may_change_strategy;
    // Any row's distance may be computed before the row is tested.
    bool has_every_value;
    // Rows that the bitmap is sure of need no test.
    bool bitmap_decides;
    // If the bitmap is of the rows that have a partner in a join: as in RowPicker.
    struct Join {
        Oid index;
        KeyShape key;
        int input_column;
    } join;
    // The rows that will be read are the LIMIT and OFFSET, if known at run time, or else `assumed_rows`;
    // plus `extra_rows`, over the share of them that a join keeps.
    double assumed_rows;
    double extra_rows;
    double join_selectivity;
    // The shares that pass the index's keys, and the other conditions.
    double key_selectivity;
    double residual_selectivity;
    TopKCosts costs;
};

// Lists of expressions, as the members of custom_exprs. They refer to the scan tuple, whose last column is
// the distance.
enum class TopKList {
    // The order's argument, then those of the other keys.
    arguments,
    // The searched column's expression.
    operand,
    // LIMIT and OFFSET, or nothing.
    limit,
    // Every condition, in an order that is safe under row-level security.
    conditions,
    // Those that the filter columns test, and those that the searched column does.
    comparisons,
    matches,
    // Upper bounds on the distance.
    radius,
    count
};

class TopKPlan {
public:
    explicit TopKPlan(const Plan* plan) : plan_(reinterpret_cast<const CustomScan*>(plan)) {}

    const CustomScan& node() const { return *plan_; }
    List* list(TopKList which) const { return pg::item<List>(plan_->custom_exprs, static_cast<int>(which)); }

    // custom_private holds the settings, then the key of each argument.
    TopKSettings settings() const { return unpack<TopKSettings>(0); }
    KeyShape key(int position) const { return unpack<KeyShape>(position + 1); }

    // Plain data as a node, which the server can copy and send to a parallel worker.
    static Const* pack(const void* data, size_t size);

private:
    template <class T>
    T unpack(int position) const {
        T value;
        const Datum bytes = pg::item<Const>(plan_->custom_private, position)->constvalue;
        std::memcpy(&value, VARDATA(DatumGetPointer(bytes)), sizeof value);
        return value;
    }

    const CustomScan* plan_;
};

inline constexpr const char* kTopKName = "TopK";
extern const CustomScanMethods kTopKScanMethods;

}  // namespace braid::planner
