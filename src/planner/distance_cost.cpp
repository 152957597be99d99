// Tells the planner what a distance between vectors costs. By default it would charge as little as for adding
// two integers, and it counts no page of a TOAST table, so it would sort tables that are far from small.
#include <algorithm>

#include "pg/fence.h"
#include "pg/list.h"
#include "types/vector/datum.h"

extern "C" {
#include "access/heaptoast.h"
#include "nodes/nodeFuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/optimizer.h"
}

namespace braid::planner {
namespace {

// For a column that declares no dimensions, compared with a parameter.
constexpr double kAssumedBytes = 1536;

// In units of cpu_operator_cost, each of which stands for about 10 ns.
constexpr double kCallOperators = 2;
constexpr double kOperatorsPerByte = 1.0 / 64;
constexpr double kToastOperators = 200;

// The size of the operand's values; 0 if it does not tell.
double bytes_of(Node* operand) {
    if (const auto* constant = BRAID_NODE_IF(Const, operand); constant != nullptr && !constant->constisnull)
        return static_cast<double>(VARSIZE_ANY(DatumGetPointer(constant->constvalue)));
    const int dimensions = exprTypmod(operand);
    if (dimensions <= 0)
        return 0;
    switch (types::vector_type_of(exprType(operand))) {
        case types::VectorType::vector:
            return dimensions * 4.0;
        case types::VectorType::halfvec:
            return dimensions * 2.0;
        case types::VectorType::bit:
            return dimensions / 8.0;
        default:
            return 0;
    }
}

double operators_for(List* operands) {
    double bytes = 0;
    int stored_operands = 0;
    for (Node* operand : pg::items<Node>(operands)) {
        bytes = std::max(bytes, bytes_of(operand));
        stored_operands += IsA(operand, Var) ? 1 : 0;
    }
    if (bytes == 0)
        bytes = kAssumedBytes;
    const double detoasting =
        bytes > TOAST_TUPLE_THRESHOLD ? stored_operands * (kToastOperators + bytes * kOperatorsPerByte) : 0;
    return kCallOperators + bytes * kOperatorsPerByte + detoasting;
}

}  // namespace

BRAID_FUNCTION(braid_distance_support) {
    auto* request = BRAID_NODE_IF(SupportRequestCost, PG_GETARG_POINTER(0));
    if (request == nullptr)
        PG_RETURN_POINTER(nullptr);
    const auto* by_operator = BRAID_NODE_IF(OpExpr, request->node);
    const auto* by_name = BRAID_NODE_IF(FuncExpr, request->node);
    request->startup = 0;
    request->per_tuple = cpu_operator_cost * operators_for(by_operator != nullptr ? by_operator->args
                                                           : by_name != nullptr   ? by_name->args
                                                                                  : NIL);
    PG_RETURN_POINTER(request);
}

}  // namespace braid::planner
