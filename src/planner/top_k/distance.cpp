#include "planner/top_k/distance.h"

#include <cmath>

#include "core/vector/metric.h"
#include "pg/catalog.h"
#include "pg/list.h"

extern "C" {
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace braid::planner {
namespace {

// With constants in this range no distance overflows, so the arithmetic cannot fail on any row.
constexpr double kLargestConstant = 1e9;

// A call of a function, or of an operator's.
struct Call {
    Oid function = InvalidOid;
    Oid collation = InvalidOid;
    List* arguments = NIL;

    explicit Call(Expr* expression) {
        if (auto* call = BRAID_NODE_IF(OpExpr, expression)) {
            set_opfuncid(call);
            function = call->opfuncid;
            collation = call->inputcollid;
            arguments = call->args;
        } else if (auto* named = BRAID_NODE_IF(FuncExpr, expression)) {
            function = named->funcid;
            collation = named->inputcollid;
            arguments = named->args;
        }
    }

    Expr* argument(int position) const { return pg::item<Expr>(arguments, position); }
};

bool is_inner_product(Oid function, const FormData_pg_amop& member) {
    return member.amopstrategy == static_cast<int>(Metric::inner_product) &&
           pg::c_function_name(function, get_func_namespace(get_opcode(member.amopopr))) == "inner_product";
}

// Fills in the operator whose value the call gives.
bool find_operator(const IndexOptInfo& index, const Call& call, Distance& distance) {
    const auto gives_the_value = [&](const FormData_pg_amop& member) {
        return member.amoppurpose == AMOP_ORDER &&
               (get_opcode(member.amopopr) == call.function ||
                (getBaseType(exprType(pg::as_node(distance.argument))) == member.amoprighttype &&
                 is_inner_product(call.function, member)));
    };
    const std::optional<FormData_pg_amop> member = pg::find_operator(index.opfamily[0], gives_the_value);
    if (!member)
        return false;
    distance.ordering_operator = member->amopopr;
    distance.is_negated = get_opcode(member->amopopr) != call.function;
    return true;
}

std::optional<Distance> match_distance(IndexOptInfo* index, Expr* expression) {
    const Call call(expression);
    if (list_length(call.arguments) != 2)
        return std::nullopt;
    for (const int side : {0, 1}) {
        Distance distance{expression, call.argument(side), call.argument(1 - side),
                          InvalidOid, call.collation,      false};
        if (match_index_to_operand(pg::as_node(distance.operand), 0, index) &&
            is_fixed_for_scan(distance.argument) && find_operator(*index, call, distance) &&
            (side == 0 || get_commutator(distance.ordering_operator) == distance.ordering_operator))
            return distance;
    }
    return std::nullopt;
}

std::optional<double> modest_constant(Expr* expression) {
    const auto* constant = BRAID_NODE_IF(Const, expression);
    if (constant == nullptr || constant->constisnull || constant->consttype != FLOAT8OID)
        return std::nullopt;
    const double value = DatumGetFloat8(constant->constvalue);
    return std::abs(value) <= kLargestConstant ? std::optional(value) : std::nullopt;
}

// One step of arithmetic: its varying operand, and whether the result rises with it.
struct Step {
    Expr* operand;
    bool rises;
};

std::optional<Step> match_step(const Call& call) {
    if (call.function == F_FLOAT8UM)
        return Step{call.argument(0), false};
    if (list_length(call.arguments) != 2)
        return std::nullopt;
    const bool constant_leads = IsA(call.argument(0), Const);
    const std::optional<double> constant = modest_constant(call.argument(constant_leads ? 0 : 1));
    Expr* operand = call.argument(constant_leads ? 1 : 0);
    if (!constant)
        return std::nullopt;
    if (call.function == F_FLOAT8PL || call.function == F_FLOAT8MI) {
        const bool rises = call.function == F_FLOAT8PL || !constant_leads;
        // Adding zero is how people ask for a sort instead of an index.
        return rises && *constant == 0 ? std::nullopt : std::optional(Step{operand, rises});
    }
    const bool scales = call.function == F_FLOAT8MUL || (call.function == F_FLOAT8DIV && !constant_leads);
    if (scales && std::abs(*constant) >= 1 / kLargestConstant)
        return Step{operand, *constant > 0};
    return std::nullopt;
}

// A radius is tested before a policy is. A bound that ran the user's code could count the hidden rows in it.
bool is_safe_bound(const PlannerInfo& root, Expr* bound) {
    if (root.qual_security_level == 0)
        return is_fixed_for_scan(bound);
    const auto* parameter = BRAID_NODE_IF(Param, bound);
    return IsA(bound, Const) || (parameter != nullptr && parameter->paramkind == PARAM_EXTERN);
}

}  // namespace

bool is_fixed_for_scan(Expr* expression) {
    return !contain_var_clause(pg::as_node(expression)) &&
           !contain_volatile_functions(pg::as_node(expression)) &&
           !expression_returns_set(pg::as_node(expression));
}

std::optional<Trend> match_trend(IndexOptInfo* index, Expr* expression) {
    constexpr int kMostSteps = 4;
    bool rises = true;
    for (int steps = 0; steps <= kMostSteps; ++steps) {
        if (const std::optional<Distance> distance = match_distance(index, expression))
            return Trend{*distance, rises != distance->is_negated};
        const std::optional<Step> step = match_step(Call(expression));
        if (!step)
            break;
        expression = step->operand;
        rises = rises == step->rises;
    }
    return std::nullopt;
}

std::optional<Distance> match_radius(const PlannerInfo& root, IndexOptInfo* index, Expr* condition) {
    const Call call(condition);
    const Oid test = call.function;
    const bool is_less = test == F_FLOAT8LT || test == F_FLOAT8LE || test == F_FLOAT84LT ||
                         test == F_FLOAT84LE || test == F_FLOAT48LT || test == F_FLOAT48LE;
    const bool is_greater = test == F_FLOAT8GT || test == F_FLOAT8GE || test == F_FLOAT84GT ||
                            test == F_FLOAT84GE || test == F_FLOAT48GT || test == F_FLOAT48GE;
    if (!is_less && !is_greater)
        return std::nullopt;
    for (const int side : {0, 1}) {
        const std::optional<Trend> trend = match_trend(index, call.argument(side));
        if (trend && trend->rises == (is_less == (side == 0)) && is_safe_bound(root, call.argument(1 - side)))
            return trend->distance;
    }
    return std::nullopt;
}

}  // namespace braid::planner
