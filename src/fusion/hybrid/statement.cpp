#include "fusion/hybrid/statement.h"

#include <algorithm>
#include <memory>
#include <unordered_map>

#include "pg/catalog.h"
#include "pg/list.h"
#include "pg/receiver.h"
#include "types/text/datum.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
}

namespace braid::fusion {
namespace {

constexpr size_t kMostKeptPlans = 256;

// Shared, because a policy that a plan runs may itself call hybrid_search, and so empty the cache.
using KeptPlan = std::shared_ptr<_SPI_plan>;

// The server replans each when what it depends on changes.
KeptPlan plan_for(const std::string& text, std::vector<Oid> types, int options) {
    // Never destroyed: at exit the server's memory is past freeing.
    static auto& plans = *new std::unordered_map<std::string, KeptPlan>;
    std::string key = text;
    key.append(reinterpret_cast<const char*>(types.data()), types.size() * sizeof(Oid));
    if (const auto found = plans.find(key); found != plans.end())
        return found->second;
    if (plans.size() >= kMostKeptPlans)
        plans.clear();
    const KeptPlan plan(pg::call([&] {
                            SPIPlanPtr prepared = SPI_prepare_cursor(
                                text.c_str(), static_cast<int>(types.size()), types.data(), options);
                            if (prepared == nullptr || SPI_keepplan(prepared) != 0)
                                elog(ERROR, "could not prepare \"%s\"", text.c_str());
                            return prepared;
                        }),
                        SPI_freeplan);
    return plans[std::move(key)] = plan;
}

}  // namespace

Value Value::of_text(std::string_view text) {
    return {TEXTOID, types::text_datum(text)};
}

void Rows::add(HeapTuple tuple, TupleDesc columns) {
    Datum values[MaxTupleAttributeNumber];
    bool nulls[MaxTupleAttributeNumber];
    heap_deform_tuple(tuple, columns, values, nulls);
    for (size_t i = 0; i < width_; ++i)
        cells_.push_back({values[i], nulls[i]});
}

TupleDesc columns_of(std::span<const Oid> types) {
    return pg::call([&] {
        TupleDesc columns = CreateTemplateTupleDesc(static_cast<int>(types.size()));
        for (size_t i = 0; i < types.size(); ++i)
            TupleDescInitEntry(columns, static_cast<AttrNumber>(i + 1), nullptr, types[i], -1, 0);
        return columns;
    });
}

Statement& Statement::operator<<(std::string_view sql) {
    text_ += sql;
    return *this;
}

Statement& Statement::operator<<(const Value& value) {
    if (kind_ == Kind::remote) {
        const char* literal = pg::call([&] {
            Oid output = InvalidOid;
            bool is_varlena = false;
            getTypeOutputInfo(value.type, &output, &is_varlena);
            return quote_literal_cstr(OidOutputFunctionCall(output, value.datum));
        });
        return *this << literal << "::" << type_name(value.type);
    }
    const auto position = static_cast<size_t>(std::ranges::find(parameters_, value) - parameters_.begin());
    if (position == parameters_.size())
        parameters_.push_back(value);
    return *this << "$" << std::to_string(position + 1);
}

std::vector<Oid> Statement::types() const {
    std::vector<Oid> types(parameters_.size());
    std::ranges::transform(parameters_, types.begin(), &Value::type);
    return types;
}

ParamListInfo Statement::parameters() const {
    ParamListInfo list = pg::call(makeParamList, static_cast<int>(parameters_.size()));
    const uint16 flags = kind_ == Kind::generic ? 0 : PARAM_FLAG_CONST;
    for (size_t i = 0; i < parameters_.size(); ++i)
        list->params[i] = {parameters_[i].datum, false, flags, parameters_[i].type};
    return list;
}

List* Statement::tables_read() const {
    const KeptPlan kept = plan_for(text_, types(), CURSOR_OPT_CUSTOM_PLAN);
    ParamListInfo values = parameters();
    return pg::call([&] {
        auto* source = pg::item<CachedPlanSource>(SPI_plan_get_plan_sources(kept.get()), 0);
        CachedPlan* plan = GetCachedPlan(source, values, CurrentResourceOwner, nullptr);
        List* tables = list_copy(pg::item<PlannedStmt>(plan->stmt_list, 0)->relationOids);
        ReleaseCachedPlan(plan, CurrentResourceOwner);
        return tables;
    });
}

Rows Statement::run(std::span<const Oid> columns) const {
    const KeptPlan kept = plan_for(text_, types(), kind_ == Kind::generic ? CURSOR_OPT_GENERIC_PLAN : 0);
    ParamListInfo values = parameters();
    const SPITupleTable* table = pg::call([&] {
        if (SPI_execute_plan_with_paramlist(kept.get(), values, true, 0) != SPI_OK_SELECT)
            elog(ERROR, "could not run \"%s\"", text_.c_str());
        return SPI_tuptable;
    });
    pg::check_column_types(table->tupdesc, columns);
    Rows rows(columns.size());
    for (uint64_t i = 0; i < table->numvals; ++i)
        rows.add(table->vals[i], table->tupdesc);
    return rows;
}

SpiConnection::SpiConnection() {
    pg::call(SPI_connect);
}

SpiConnection::~SpiConnection() {
    if (!pg::unwinding())
        SPI_finish();
}

void call_in_context(const std::string& context, FunctionRef<void()> body) {
    pg::call([&] {
        ErrorContextCallback callback{error_context_stack,
                                      [](void* line) { errcontext("%s", static_cast<char*>(line)); },
                                      const_cast<char*>(context.c_str())};
        error_context_stack = &callback;
        body();
        error_context_stack = callback.previous;
    });
}

std::string quoted(const char* name) {
    return pg::call(quote_identifier, name);
}

std::string qualified(Oid schema, const char* name) {
    return pg::call(pg::qualified_name, schema, name);
}

std::string type_name(Oid type) {
    // With a type modifier of -1 given, "character" and "bit" are spelt so as to have no length.
    return pg::call(format_type_extended, type, -1, FORMAT_TYPE_FORCE_QUALIFY | FORMAT_TYPE_TYPEMOD_GIVEN);
}

std::string operator_name(Oid operator_id) {
    return pg::call([&] {
        const auto& row = pg::catalog_row<FormData_pg_operator>(OPEROID, operator_id);
        return psprintf(" OPERATOR(%s.%s) ", quote_identifier(get_namespace_name(row.oprnamespace)),
                        NameStr(row.oprname));
    });
}

}  // namespace braid::fusion
