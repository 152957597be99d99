#include "planner/top_k/row_queue.h"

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
    if (row.part > Part::late)
        release_late_rows();
    (row.part == Part::late ? late_ : rows_).push_back(row);
}

void RowQueue::release_late_rows() {
    rows_.insert(rows_.end(), late_.begin(), late_.end());
    late_.clear();
}

void RowQueue::put_in_order() {
    if (sort_ != nullptr)
        tuplesort_performsort(sort_);
    is_heap_ = !std::ranges::is_sorted(rows_, {},
                                       [](const QueuedRow& row) { return std::pair(row.part, row.number); });
    if (is_heap_)
        std::ranges::make_heap(rows_, std::greater<>{});
    else
        std::ranges::reverse(rows_);
}

bool RowQueue::pop(QueuedRow& row) {
    if (sort_ != nullptr && tuplesort_gettupleslot(sort_, true, false, slot_, nullptr)) {
        slot_getallattrs(slot_);
        const Datum* values = slot_->tts_values;
        row = {DatumGetFloat8(values[kNumber]), *reinterpret_cast<ItemPointer>(DatumGetPointer(values[kTid])),
               static_cast<Part>(DatumGetInt32(values[kPart])), true};
        return true;
    }
    if (rows_.empty())
        return false;
    if (is_heap_)
        std::ranges::pop_heap(rows_, std::greater<>{});
    row = rows_.back();
    rows_.pop_back();
    return true;
}

void RowQueue::clear() {
    rows_.clear();
    late_.clear();
    if (sort_ == nullptr)
        return;
    TupleDesc columns = slot_->tts_tupleDescriptor;
    ExecDropSingleTupleTableSlot(slot_);
    tuplesort_end(std::exchange(sort_, nullptr));
    FreeTupleDesc(columns);
}

void RowQueue::load(const QueuedRow& row) {
    rows_.push_back(row);
    // The vector may have room for twice its rows.
    if (sort_ != nullptr || 2 * rows_.size() * sizeof row >= static_cast<size_t>(work_mem) * 1024)
        spill();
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
    for (const QueuedRow& row : rows_) {
        ExecClearTuple(slot_);
        slot_->tts_values[kPart] = Int32GetDatum(static_cast<int>(row.part));
        slot_->tts_values[kNumber] = Float8GetDatum(row.number);
        slot_->tts_values[kTid] = PointerGetDatum(&row.tid);
        std::fill_n(slot_->tts_isnull, kSortColumns, false);
        tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(slot_));
    }
    rows_.clear();
    if (is_first)
        rows_.shrink_to_fit();
}

}  // namespace braid::planner
