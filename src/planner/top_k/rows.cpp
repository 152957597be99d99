#include "planner/top_k/rows.h"

#include <algorithm>
#include <cmath>
#include <limits>

extern "C" {
#include "access/sysattr.h"
#include "access/tableam.h"
#include "optimizer/optimizer.h"
#include "storage/predicate.h"
}

namespace braid::planner {

TopKRows::TopKRows(CustomScanState* node, bool is_negated)
    : node_(node),
      plan_(node->ss.ps.plan),
      context_(node->ss.ps.ps_ExprContext),
      table_(node->ss.ss_currentRelation),
      snapshot_(node->ss.ps.state->es_snapshot),
      fetcher_(table_, snapshot_),
      table_slot_(table_slot_create(table_, &node->ss.ps.state->es_tupleTable)),
      scan_slot_(node->ss.ss_ScanTupleSlot),
      is_negated_(is_negated),
      value_column_(list_length(plan_.node().custom_scan_tlist) - 1) {
    sources_ = static_cast<Source*>(palloc(value_column_ * sizeof(Source)));
    for (int i = 0; i < value_column_; ++i) {
        Expr* column = pg::item<TargetEntry>(plan_.node().custom_scan_tlist, i)->expr;
        const AttrNumber number = castNode(Var, column)->varattno;
        // With no parent, the expression assumes nothing about the kind of slot that it reads.
        sources_[i] = {number, number > 0 ? nullptr : ExecInitExpr(column, nullptr)};
        last_table_column_ = std::max(last_table_column_, number);
    }
    context_->ecxt_scantuple = scan_slot_;
    ExecStoreAllNullTuple(scan_slot_);
    // WHERE CURRENT OF reads the row's identity from the scan tuple.
    scan_slot_->tts_tableOid = RelationGetRelid(table_);
}

bool TopKRows::fetch_indexed(ItemPointerData tid) {
    is_table_slot_current_ = fetcher_.fetch(tid, table_slot_);
    if (is_table_slot_current_)
        take(table_slot_);
    return is_table_slot_current_;
}

bool TopKRows::fetch_version(ItemPointerData tid) {
    if (!is_table_slot_current_ || !ItemPointerEquals(&tid, &table_slot_->tts_tid))
        is_table_slot_current_ = table_tuple_fetch_row_version(table_, &tid, snapshot_, table_slot_);
    if (is_table_slot_current_)
        take(table_slot_);
    return is_table_slot_current_;
}

void TopKRows::scan_pages(BlockNumber first, BlockNumber last, FunctionRef<void()> visit) {
    ItemPointerData from;
    ItemPointerData to;
    ItemPointerSet(&from, first, FirstOffsetNumber);
    ItemPointerSet(&to, last, PG_UINT16_MAX);
    // Unlike a fetch, this kind of scan takes no predicate lock of its own.
    PredicateLockRelation(table_, snapshot_);
    TableScanDesc scan = table_beginscan_tidrange(table_, snapshot_, &from, &to);
    while (table_scan_getnextslot_tidrange(scan, ForwardScanDirection, table_slot_)) {
        CHECK_FOR_INTERRUPTS();
        take(table_slot_);
        visit();
    }
    ExecClearTuple(table_slot_);
    is_table_slot_current_ = false;
    table_endscan(scan);
}

void TopKRows::take(TupleTableSlot* row) {
    ResetExprContext(context_);
    slot_getsomeattrs(row, last_table_column_);
    // The slot may have been given to a node that had it copy its values.
    ExecClearTuple(scan_slot_);
    context_->ecxt_scantuple = row;
    for (int i = 0; i < value_column_; ++i) {
        const Source& source = sources_[i];
        if (source.expression != nullptr) {
            scan_slot_->tts_values[i] =
                ExecEvalExprSwitchContext(source.expression, context_, &scan_slot_->tts_isnull[i]);
        } else {
            scan_slot_->tts_values[i] = row->tts_values[source.number - 1];
            scan_slot_->tts_isnull[i] = row->tts_isnull[source.number - 1];
        }
    }
    context_->ecxt_scantuple = ExecStoreVirtualTuple(scan_slot_);
    scan_slot_->tts_tid = row->tts_tid;
}

void TopKRows::set_value(RowValue value) {
    scan_slot_->tts_values[value_column_] = Float8GetDatum(is_negated_ ? -value.number : value.number);
    scan_slot_->tts_isnull[value_column_] = value.is_null;
}

RowValue TopKRows::compute_value(ScanKeyData& order) {
    ExprState*& operand = compiled_[static_cast<int>(TopKList::operand)];
    if (operand == nullptr)
        operand = ExecInitExpr(pg::item<Expr>(plan_.list(TopKList::operand), 0), &node_->ss.ps);
    MemoryContext caller_memory = MemoryContextSwitchTo(context_->ecxt_per_tuple_memory);
    RowValue value{0, true};
    if ((order.sk_flags & SK_ISNULL) == 0) {
        const Datum column = ExecEvalExpr(operand, context_, &value.is_null);
        if (!value.is_null)
            value.number = DatumGetFloat8(
                FunctionCall2Coll(&order.sk_func, order.sk_collation, column, order.sk_argument));
    }
    MemoryContextSwitchTo(caller_memory);
    set_value(value);
    return value;
}

bool TopKRows::passes(TopKList conditions) {
    ExprState*& compiled = compiled_[static_cast<int>(conditions)];
    if (compiled == nullptr)
        compiled = ExecInitQual(plan_.list(conditions), &node_->ss.ps);
    return ExecQual(compiled, context_);
}

bool TopKRows::passes_all(ScanKeyData& order, RowValue& value) {
    if (!is_split_)
        split_conditions();
    if (!ExecQual(before_value_, context_))
        return false;
    value = compute_value(order);
    return ExecQual(after_value_, context_);
}

// A row that a policy hides, or that a partial index leaves out, may have no distance to the query.
void TopKRows::split_conditions() {
    List* before = NIL;
    List* after = NIL;
    for (Node* condition : pg::items<Node>(plan_.list(TopKList::conditions))) {
        Bitmapset* columns = nullptr;
        pull_varattnos(condition, static_cast<Index>(INDEX_VAR), &columns);
        const bool uses_value =
            bms_is_member(value_column_ + 1 - FirstLowInvalidHeapAttributeNumber, columns);
        List*& part = uses_value || after != NIL ? after : before;
        part = lappend(part, condition);
    }
    before_value_ = ExecInitQual(before, &node_->ss.ps);
    after_value_ = ExecInitQual(after, &node_->ss.ps);
    is_split_ = true;
}

bool TopKRows::is_within_radius(RowValue value) {
    if (!has_radius())
        return true;
    if (TTS_EMPTY(scan_slot_))
        ExecStoreAllNullTuple(scan_slot_);
    set_value(value);
    return passes(TopKList::radius);
}

// The conditions may bound any rising function of the distance, so the radius is found by bisection. The
// scale is a sinh, to be as fine near zero as it is far from it.
float TopKRows::find_radius() {
    const auto distance_at = [](double position) { return static_cast<float>(1e-6 * std::sinh(position)); };
    double within = -80;
    double beyond = 80;
    if (is_within_radius({distance_at(beyond), false}))
        return std::numeric_limits<float>::infinity();
    while (beyond - within > 1e-3) {
        const double middle = (within + beyond) / 2;
        (is_within_radius({distance_at(middle), false}) ? within : beyond) = middle;
    }
    return distance_at(beyond);
}

}  // namespace braid::planner
