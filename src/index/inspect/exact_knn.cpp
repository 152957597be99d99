// braid_exact_knn. It reads the table by a query, so the server applies the caller's rights and policies.
#include <array>
#include <string_view>

#include "index/inspect/exact_search.h"
#include "pg/memory.h"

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

Oid distance_function(Oid schema, const MetricName& metric, Oid type) {
    if (type == VARBITOID)
        type = BITOID;
    const Oid found = pg::call([&] {
        List* name = lappend(NIL, makeString(get_namespace_name(schema)));
        return OpernameGetOprid(lappend(name, makeString(pstrdup(metric.operator_name))), type, type);
    });
    if (!OidIsValid(found))
        throw Error(
            ERRCODE_UNDEFINED_FUNCTION,
            strformat("type %s has no %s distance", pg::call(format_type_be, type), metric.name.data()));
    return pg::call(get_opcode, found);
}

// Returns the query that reads the column, having checked its type.
std::string rows_query(Oid table, const char* column, Oid query_type) {
    const char* name = pg::call(get_rel_name, table);
    if (name == nullptr)
        throw Error(ERRCODE_UNDEFINED_TABLE, strformat("relation with OID %u does not exist", table));
    const char kind = pg::call(get_rel_relkind, table);
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE && kind != RELKIND_MATVIEW)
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
    const char* qualified = pg::call(
        [&] { return quote_qualified_identifier(get_namespace_name(get_rel_namespace(table)), name); });
    return strformat("SELECT tableoid, ctid, %s FROM %s", pg::call(quote_identifier, column), qualified);
}

// Hands the query's rows to the search as the executor makes them.
struct RowReceiver {
    DestReceiver callbacks;
    ExactSearch* search;
    MemoryContext row_memory;
    Oid type;

    static RowReceiver& of(DestReceiver* self) { return *reinterpret_cast<RowReceiver*>(self); }

    // The column was checked before the table was locked.
    static void start(DestReceiver* self, int, TupleDesc columns) {
        if (getBaseType(TupleDescAttr(columns, 2)->atttypid) != of(self).type)
            pg::fence([] { throw Error(ERRCODE_DATATYPE_MISMATCH, "the column's type has changed"); });
    }

    static bool receive(TupleTableSlot* slot, DestReceiver* self) {
        slot_getallattrs(slot);
        if (slot->tts_isnull[2])
            return true;
        pg::fence([&] {
            const pg::InContext in_row(of(self).row_memory);
            const auto* tid = reinterpret_cast<const ItemPointerData*>(DatumGetPointer(slot->tts_values[1]));
            of(self).search->add({DatumGetObjectId(slot->tts_values[0]), *tid}, slot->tts_values[2]);
        });
        MemoryContextReset(of(self).row_memory);
        return true;
    }
};

void read_rows(const std::string& query, Oid type, ExactSearch& search) {
    const pg::ScratchContext row_memory;
    const auto nothing = [](DestReceiver*) {};
    RowReceiver receiver{{RowReceiver::receive, RowReceiver::start, nothing, nothing, DestTuplestore},
                         &search,
                         row_memory.get(),
                         type};
    SPIExecuteOptions options{};
    options.read_only = true;
    options.dest = &receiver.callbacks;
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

    Datum* elements = nullptr;
    bool* nulls = nullptr;
    int count = 0;
    pg::call(deconstruct_array, array, ARR_ELEMTYPE(array), -1, false, TYPALIGN_INT, &elements, &nulls,
             &count);
    check_result_size(count, PG_GETARG_INT32(3));
    std::vector<Datum> queries;
    std::vector<int> numbers;
    for (int i = 0; i < count; ++i) {
        if (!nulls[i]) {
            queries.push_back(elements[i]);
            numbers.push_back(i + 1);
        }
    }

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
