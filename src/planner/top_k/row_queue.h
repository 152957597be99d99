// The rows that a TopK node has found and has yet to give. It calls the server directly.
#pragma once

#include <vector>

#include "pg/server.h"

struct Tuplesortstate;
struct TupleTableSlot;

namespace braid::planner {

// The parts of the output, in their order. A late row was found after a farther one was given.
enum class Part : uint8_t { leading_nulls, leading_not_numbers, numbers, late, not_numbers, nulls };

struct QueuedRow {
    // 0 unless it is in the part of numbers or of late rows.
    double number;
    ItemPointerData tid;
    Part part;
    // It has passed the conditions, and `tid` is of its visible version; or else it needs no test.
    bool is_tested;

    bool operator>(const QueuedRow& other) const;
};

// It is filled, put in order, and then emptied. It must be cleared at the end, except after an error.
class RowQueue {
public:
    // To give late rows out of order is better than to lose them, but only once no other number is left. They
    // are held back until a later part begins, or until release_late_rows().
    void push(const QueuedRow& row);
    void release_late_rows();
    // For when all the rows come at once, and tested: past work_mem they go to the server's sort.
    void load(const QueuedRow& row);
    void put_in_order();
    // False if there is none to give.
    bool pop(QueuedRow& row);
    void clear();

    // Those in memory that can be given.
    const std::vector<QueuedRow>& rows() const { return rows_; }

private:
    void spill();

    // Last first, or else a heap.
    std::vector<QueuedRow> rows_;
    bool is_heap_ = false;
    std::vector<QueuedRow> late_;
    Tuplesortstate* sort_ = nullptr;
    TupleTableSlot* slot_ = nullptr;
};

}  // namespace braid::planner
