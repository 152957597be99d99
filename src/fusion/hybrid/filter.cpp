#include "fusion/hybrid/filter.h"

extern "C" {
#include "access/stratnum.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"
}

namespace braid::fusion {
namespace {

Error bad_filter(std::string message) {
    return Error(kInvalidParameter, std::move(message))
        .with_hint(R"(A filter is like {"tenant": 7, "lang": ["en", "ja"], "day": {"gte": "2026-01-01"}}.)");
}

// Visits an object's members, or an array's elements with an empty name.
void for_each_member(JsonbContainer* container,
                     FunctionRef<void(const std::string&, const JsonbValue&)> visit) {
    JsonbIterator* iterator = pg::call(JsonbIteratorInit, container);
    std::string name;
    JsonbValue member;
    while (const JsonbIteratorToken token = pg::call(JsonbIteratorNext, &iterator, &member, true)) {
        if (token == WJB_KEY)
            name.assign(member.val.string.val, member.val.string.len);
        else if (token == WJB_VALUE || token == WJB_ELEM)
            visit(name, member);
    }
}

Datum read_scalar(const Column& column, const JsonbValue& scalar) {
    if (scalar.type != jbvString && scalar.type != jbvNumeric && scalar.type != jbvBool)
        throw bad_filter(strformat("the filter on column %s needs a string, a number or a boolean here",
                                   column.name.c_str()));
    Datum value = 0;
    call_in_context("reading the filter on column " + column.name, [&] {
        char* text =
            scalar.type == jbvString ? pnstrdup(scalar.val.string.val, scalar.val.string.len)
            : scalar.type == jbvBool
                ? pstrdup(scalar.val.boolean ? "true" : "false")
                : DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(scalar.val.numeric)));
        Oid input = InvalidOid;
        Oid parameter = InvalidOid;
        getTypeInputInfo(column.type, &input, &parameter);
        value = OidInputFunctionCall(input, text, parameter, -1);
    });
    return value;
}

Oid comparison(const Column& column, StrategyNumber strategy) {
    const TypeCacheEntry* type = pg::call(lookup_type_cache, column.type, TYPECACHE_BTREE_OPFAMILY);
    if (!OidIsValid(type->btree_opf))
        throw bad_filter(strformat("column %s is of a type that cannot be compared", column.name.c_str()));
    return pg::call(get_opfamily_member, type->btree_opf, type->btree_opintype, type->btree_opintype,
                    static_cast<int16>(strategy));
}

}  // namespace

HybridFilter::HybridFilter(const HybridTable& table, Datum jsonb) {
    Jsonb* filter = pg::call([&] { return DatumGetJsonbP(jsonb); });
    // This is how many clients send a filter that they do not have.
    if (JsonbValue scalar; pg::call(JsonbExtractScalar, &filter->root, &scalar) && scalar.type == jbvNull)
        return;
    if (!JB_ROOT_IS_OBJECT(filter))
        throw bad_filter("filter must be a JSON object");
    for_each_member(&filter->root, [&](const std::string& name, const JsonbValue& wanted) {
        Column column = table.column(name.c_str(), "filter");
        // The operators of enums do not take a domain over one.
        if (pg::call(type_is_enum, column.type))
            column.name += "::" + type_name(column.type);
        add(column, wanted);
    });
}

void HybridFilter::add(const Column& column, const JsonbValue& wanted) {
    if (wanted.type == jbvNull)
        conditions_.push_back({.column = column.name, .allows_null = true});
    else if (wanted.type != jbvBinary)
        conditions_.push_back({column.name,
                               comparison(column, BTEqualStrategyNumber),
                               {column.type, read_scalar(column, wanted)}});
    else if (JsonContainerIsArray(wanted.val.binary.data))
        add_list(column, wanted);
    else
        add_bounds(column, wanted);
}

void HybridFilter::add_list(const Column& column, const JsonbValue& list) {
    const Oid array_type = pg::call(get_array_type, column.type);
    if (!OidIsValid(array_type))
        throw bad_filter(strformat("column %s is of a type that has no lists", column.name.c_str()));
    Condition condition{
        .column = column.name, .comparison = comparison(column, BTEqualStrategyNumber), .is_list = true};
    ArrayBuildState* elements = pg::call(initArrayResult, column.type, CurrentMemoryContext, false);
    for_each_member(list.val.binary.data, [&](const std::string&, const JsonbValue& element) {
        if (element.type == jbvNull)
            condition.allows_null = true;
        else
            pg::call(accumArrayResult, elements, read_scalar(column, element), false, column.type,
                     CurrentMemoryContext);
    });
    condition.value = {array_type, pg::call(makeArrayResult, elements, CurrentMemoryContext)};
    conditions_.push_back(std::move(condition));
}

void HybridFilter::add_bounds(const Column& column, const JsonbValue& bounds) {
    if (JsonContainerSize(bounds.val.binary.data) == 0)
        throw bad_filter(strformat("the filter on column %s has no bound", column.name.c_str()));
    for_each_member(bounds.val.binary.data, [&](const std::string& name, const JsonbValue& bound) {
        const StrategyNumber strategy = name == "lt"    ? BTLessStrategyNumber
                                        : name == "lte" ? BTLessEqualStrategyNumber
                                        : name == "gte" ? BTGreaterEqualStrategyNumber
                                        : name == "gt"  ? BTGreaterStrategyNumber
                                                        : InvalidStrategy;
        if (strategy == InvalidStrategy)
            throw Error(kInvalidParameter, strformat("unknown bound \"%s\" in the filter on column %s",
                                                     name.c_str(), column.name.c_str()))
                .with_hint("The bounds are gt, gte, lt and lte.");
        conditions_.push_back(
            {column.name, comparison(column, strategy), {column.type, read_scalar(column, bound)}});
    });
}

void HybridFilter::write(Statement& statement) const {
    for (const Condition& condition : conditions_) {
        statement << " AND (";
        if (OidIsValid(condition.comparison))
            statement << condition.column << operator_name(condition.comparison)
                      << (condition.is_list ? "ANY (" : "(") << condition.value
                      << (condition.allows_null ? ") OR " : ")");
        if (condition.allows_null)
            statement << condition.column << " IS NULL";
        statement << ")";
    }
}

}  // namespace braid::fusion
