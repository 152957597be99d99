// braid_exact_knn. It reads the table by a query, so the server applies the caller's rights and policies.
#include <array>
#include <string_view>

#include "index/inspect/exact_search.h"
#include "pg/array.h"
#include "pg/catalog.h"
#include "pg/receiver.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_type_d.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "nodes/value.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
}

namespace braid::index {
namespace {

struct MetricName {
    std::string_view name;
    const char* operator_name;
    Metric metric;
};

constexpr std::array<MetricName, 7> kMetrics{{{"l2", "<->", Metric::l2},
                                              {"inner_product", "<#>", Metric::inner_product},
                                              {"ip", "<#>", Metric::inner_product},
                                              {"cosine", "<=>", Metric::cosine},
                                              {"l1", "<+>", Metric::l1},
                                              {"hamming", "<~>", Metric::hamming},
                                              {"jaccard", "<%>", Metric::jaccard}}};

const MetricName& metric_named(const char* name) {
    for (const MetricName& known : kMetrics) {
        if (known.name == name || std::string_view(known.operator_name) == name)
            return known;
    }
    throw Error(kInvalidParameter, strformat("unknown metric \"%.40s\"", name))
        .with_hint("The metrics are l2, inner_product, cosine, l1, hamming and jaccard.");
}

// Only for these types and metrics is the operator sure to be ours.
Oid distance_function(Oid schema, const MetricName& metric, Oid type) {
    if (type == VARBITOID)
        type = BITOID;
    if ((type == BITOID) != (metric.metric == Metric::hamming || metric.metric == Metric::jaccard))
        throw Error(
            ERRCODE_UNDEFINED_FUNCTION,
            strformat("type %s has no %s distance", pg::call(format_type_be, type), metric.name.data()));
    return pg::call([&] {
        List* name = lappend(NIL, makeString(get_namespace_name(schema)));
        return get_opcode(
            OpernameGetOprid(lappend(name, makeString(pstrdup(metric.operator_name))), type, type));
    });
}

// Returns the query that reads the column, having checked its type.
std::string rows_query(Oid table, const char* column, Oid query_type) {
    const char* name = pg::call(get_rel_name, table);
    if (name == nullptr)
        throw Error(ERRCODE_UNDEFINED_TABLE, strformat("relation with OID %u does not exist", table));
    if (!pg::call(pg::is_table, table))
        throw Error(ERRCODE_WRONG_OBJECT_TYPE,
                    strformat("\"%s\" is not a table or a materialized view", name));
    const AttrNumber number = pg::call(get_attnum, table, column);
    if (number == InvalidAttrNumber)
        throw Error(ERRCODE_UNDEFINED_COLUMN,
                    strformat("column \"%s\" of relation \"%s\" does not exist", column, name));
    if (const Oid type = pg::call([&] { return getBaseType(get_atttype(table, number)); });
        type != query_type)
        throw Error(ERRCODE_DATATYPE_MISMATCH,
                    strformat("column \"%s\" is of type %s, but the queries are of type %s", column,
                              pg::call(format_type_be, type), pg::call(format_type_be, query_type)));
    return strformat("SELECT tableoid, ctid, %s FROM %s", pg::call(quote_identifier, column),
                     pg::call(pg::relation_name, table));
}

void read_rows(const std::string& query, Oid type, ExactSearch& search) {
    const std::array<Oid, 3> types{OIDOID, TIDOID, type};
    const auto add = [&](const TupleTableSlot* row) {
        const Datum* values = row->tts_values;
        if (!row->tts_isnull[1] && !row->tts_isnull[2])
            search.add(
                {DatumGetObjectId(values[0]), *reinterpret_cast<ItemPointer>(DatumGetPointer(values[1]))},
                values[2]);
    };
    pg::RowReceiver receiver(types, add);
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = receiver.destination();
    pg::call([&] {
        SPI_connect();
        if (const int status = SPI_execute_plan_extended(SPI_prepare(query.c_str(), 0, nullptr), &options);
            status < 0)
            elog(ERROR, "could not read the table: %s", SPI_result_code_string(status));
        SPI_finish();
    });
}

}  // namespace

BRAID_FUNCTION(braid_exact_knn) {
    ArrayType* array = pg::call([&] { return PG_GETARG_ARRAYTYPE_P(2); });
    const Oid type = pg::call(getBaseType, ARR_ELEMTYPE(array));
    const types::VectorType vector_type = types::vector_type_of(type);
    const MetricName& metric = metric_named(pg::call([&] { return text_to_cstring(PG_GETARG_TEXT_PP(4)); }));
    const Oid distance =
        distance_function(pg::call(get_func_namespace, fcinfo->flinfo->fn_oid), metric, type);
    const std::string query = rows_query(PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1)), type);

    check_result_size(pg::call(ArrayGetNItems, ARR_NDIM(array), ARR_DIMS(array)), PG_GETARG_INT32(3));
    std::vector<int> numbers;
    std::vector<Datum> queries = pg::array_elements(PointerGetDatum(array), &numbers);
    ExactSearch search(vector_type, metric.metric, distance, std::move(queries), PG_GETARG_INT32(3));
    read_rows(query, type, search);
    auto nearest = search.finish();

    pg::call(InitMaterializedSRF, fcinfo, 0);
    const auto& result = *reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo);
    for (size_t i = 0; i < nearest.size(); ++i) {
        int rank = 0;
        for (ExactSearch::Neighbor& neighbor : nearest[i]) {
            check_interrupts();
            std::array<Datum, 5> values{
                Int32GetDatum(numbers[i]), Int32GetDatum(++rank), ObjectIdGetDatum(neighbor.row.table),
                PointerGetDatum(&neighbor.row.tid), Float8GetDatum(neighbor.distance)};
            std::array<bool, 5> are_null{};
            pg::call(tuplestore_putvalues, result.setResult, result.setDesc, values.data(), are_null.data());
        }
    }
    return 0;
}

}  // namespace braid::index
