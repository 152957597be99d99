#include "planner/top_k/index_key.h"

#include "index/filter/filter.h"
#include "pg/list.h"
#include "planner/top_k/distance.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/paths.h"
#include "optimizer/restrictinfo.h"
#include "utils/lsyscache.h"
}

namespace braid::planner {
namespace {

// Matches conditions to one column of the index.
class ColumnMatcher {
public:
    ColumnMatcher(IndexOptInfo* index, int column) : index_(index), column_(column) {}

    std::optional<IndexKey> match(Expr* condition) const {
        if (const auto* call = BRAID_NODE_IF(OpExpr, condition);
            call != nullptr && list_length(call->args) == 2) {
            Expr* left = pg::item<Expr>(call->args, 0);
            Expr* right = pg::item<Expr>(call->args, 1);
            if (is_column(left))
                return key(call->opno, right, call->inputcollid);
            if (is_column(right))
                return key(get_commutator(call->opno), left, call->inputcollid);
        }
        if (column_ == 0)
            return std::nullopt;
        if (const auto* list = BRAID_NODE_IF(ScalarArrayOpExpr, condition);
            list != nullptr && list->useOr && is_column(pg::item<Expr>(list->args, 0)))
            return key(list->opno, pg::item<Expr>(list->args, 1), list->inputcollid, SK_SEARCHARRAY);
        if (const auto* test = BRAID_NODE_IF(NullTest, condition); test != nullptr && is_column(test->arg)) {
            const int flags = SK_ISNULL | (test->nulltesttype == IS_NULL ? SK_SEARCHNULL : SK_SEARCHNOTNULL);
            return IndexKey{{flags, static_cast<AttrNumber>(column_ + 1), InvalidStrategy, InvalidOid,
                             InvalidOid, InvalidOid},
                            reinterpret_cast<Expr*>(makeBoolConst(false, true))};
        }
        return index_->opcintype[column_] == BOOLOID ? match_boolean(condition) : std::nullopt;
    }

private:
    bool is_column(Expr* operand) const {
        return match_index_to_operand(pg::as_node(operand), column_, index_);
    }

    // The planner has turned `flag = true` into `flag`, and `flag = false` into `NOT flag`.
    std::optional<IndexKey> match_boolean(Expr* condition) const {
        const auto equals = [&](bool value) {
            return key(BooleanEqualOperator, reinterpret_cast<Expr*>(makeBoolConst(value, false)),
                       InvalidOid);
        };
        if (is_column(condition))
            return equals(true);
        if (is_notclause(condition) && is_column(get_notclausearg(condition)))
            return equals(false);
        if (const auto* test = BRAID_NODE_IF(BooleanTest, condition);
            test != nullptr && is_column(test->arg) &&
            (test->booltesttype == IS_TRUE || test->booltesttype == IS_FALSE))
            return equals(test->booltesttype == IS_TRUE);
        return std::nullopt;
    }

    // The codes of a filter column serve every collation, so the index's own need not be the condition's.
    std::optional<IndexKey> key(Oid key_operator, Expr* argument, Oid collation, int flags = 0) const {
        const int strategy = get_op_opfamily_strategy(key_operator, index_->opfamily[column_]);
        if (strategy == InvalidStrategy || index::is_comparison(strategy) != (column_ > 0) ||
            !is_fixed_for_scan(argument))
            return std::nullopt;
        return IndexKey{KeyShape::of(*index_, column_, key_operator, collation, flags), argument};
    }

    IndexOptInfo* index_;
    int column_;
};

}  // namespace

KeyShape KeyShape::of(const IndexOptInfo& index, int column, Oid key_operator, Oid collation, int flags) {
    int strategy = 0;
    Oid column_type = InvalidOid;
    Oid argument_type = InvalidOid;
    get_op_opfamily_properties(key_operator, index.opfamily[column], (flags & SK_ORDER_BY) != 0, &strategy,
                               &column_type, &argument_type);
    return {flags,
            static_cast<AttrNumber>(column + 1),
            static_cast<StrategyNumber>(strategy),
            argument_type,
            collation,
            get_opcode(key_operator)};
}

void KeyShape::initialize(ScanKeyData& key) const {
    ScanKeyEntryInitialize(&key, flags, column, strategy, argument_type, collation, function, 0);
}

std::optional<IndexKey> match_index_key(IndexOptInfo* index, RestrictInfo* condition) {
    if (!restriction_is_securely_promotable(condition, index->rel))
        return std::nullopt;
    for (int column = 0; column < index->nkeycolumns; ++column)
        if (const std::optional<IndexKey> key = ColumnMatcher(index, column).match(condition->clause))
            return key;
    return std::nullopt;
}

}  // namespace braid::planner
