#pragma once

#include <vector>

#include "planner/top_k/plan.h"

namespace braid::planner {

// The rows that other indexes pick, in table order, by their addresses in indexes.
struct RowBitmap {
    struct Row {
        ItemPointerData tid;
        bool needs_recheck;
    };

    std::vector<Row> rows;
    // Pages of which any row may be meant, as there was no memory to say which.
    std::vector<BlockNumber> pages;

    // Runs the plan of a RowPicker. It calls the server directly.
    void read(PlanState* input, Relation table, const TopKSettings::Join& join);

private:
    void look_up_partners(PlanState* partners, Relation table, const TopKSettings::Join& join);
    void take(TIDBitmap* bitmap);
};

}  // namespace braid::planner
