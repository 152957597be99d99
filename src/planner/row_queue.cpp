#include "planner/row_queue.h"

#include <algorithm>
#include <functional>
#include <tuple>
#include <utility>

#include "pg/tid.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/tuptable.h"
#include "utils/tuplesort.h"
}

namespace braid::planner {
namespace {

enum SortColumn { kPart, kNumber, kTid, kSortColumns };

}  // namespace

bool QueuedRow::operator>(const QueuedRow& other) const {
    return std::tuple(part, number, pg::tid_number(tid)) >
           std::tuple(other.part, other.number, pg::tid_number(other.tid));
}

void RowQueue::push(const QueuedRow& row) {
    if (row.part == Part::late) {
        late_.push_back(row);
        return;
    }
    if (row.part > Part::late)
        release_late_rows();
    heap_.push_back(row);
    std::ranges::push_heap(heap_, std::greater<>{});
}

void RowQueue::release_late_rows() {
    for (; !late_.empty(); late_.pop_back()) {
        heap_.push_back(late_.back());
        std::ranges::push_heap(heap_, std::greater<>{});
    }
}

bool RowQueue::pop(QueuedRow& row) {
    if (sort_ != nullptr && tuplesort_gettupleslot(sort_, true, false, slot_, nullptr)) {
        slot_getallattrs(slot_);
        const Datum* values = slot_->tts_values;
        row = {DatumGetFloat8(values[kNumber]), *reinterpret_cast<ItemPointer>(DatumGetPointer(values[kTid])),
               static_cast<Part>(DatumGetInt32(values[kPart])), true};
        return true;
    }
    if (heap_.empty())
        return false;
    std::ranges::pop_heap(heap_, std::greater<>{});
    row = heap_.back();
    heap_.pop_back();
    return true;
}

void RowQueue::clear() {
    heap_.clear();
    late_.clear();
    if (sort_ == nullptr)
        return;
    TupleDesc columns = slot_->tts_tupleDescriptor;
    ExecDropSingleTupleTableSlot(slot_);
    tuplesort_end(std::exchange(sort_, nullptr));
    FreeTupleDesc(columns);
}

void RowQueue::load(const QueuedRow& row) {
    heap_.push_back(row);
    // The vector may have room for twice its rows.
    if (sort_ != nullptr || 2 * heap_.size() * sizeof row >= static_cast<size_t>(work_mem) * 1024)
        spill();
}

void RowQueue::finish_loading() {
    if (sort_ != nullptr)
        tuplesort_performsort(sort_);
    std::ranges::make_heap(heap_, std::greater<>{});
}

void RowQueue::spill() {
    const bool is_first = sort_ == nullptr;
    if (is_first) {
        const Oid types[] = {INT4OID, FLOAT8OID, TIDOID};
        Oid operators[] = {Int4LessOperator, Float8LessOperator, TIDLessOperator};
        AttrNumber numbers[] = {1, 2, 3};
        Oid collations[kSortColumns] = {};
        bool nulls_first[kSortColumns] = {};
        TupleDesc columns = CreateTemplateTupleDesc(kSortColumns);
        for (int i = 0; i < kSortColumns; ++i)
            TupleDescInitEntry(columns, numbers[i], nullptr, types[i], -1, 0);
        slot_ = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
        sort_ = tuplesort_begin_heap(columns, kSortColumns, numbers, operators, collations, nulls_first,
                                     work_mem, nullptr, TUPLESORT_NONE);
    }
    for (const QueuedRow& row : heap_) {
        ExecClearTuple(slot_);
        slot_->tts_values[kPart] = Int32GetDatum(static_cast<int>(row.part));
        slot_->tts_values[kNumber] = Float8GetDatum(row.number);
        slot_->tts_values[kTid] = PointerGetDatum(&row.tid);
        std::fill_n(slot_->tts_isnull, kSortColumns, false);
        tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(slot_));
    }
    heap_.clear();
    if (is_first)
        heap_.shrink_to_fit();
}

}  // namespace braid::planner
