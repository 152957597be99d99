// The SQL functions hybrid_search and bm25_table_query.
#include <cmath>

#include "fusion/hybrid/parts.h"
#include "pg/catalog.h"
#include "pg/detoast.h"
#include "types/vector/datum.h"

extern "C" {
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/tuplestore.h"
}

namespace braid::fusion {
namespace {

constexpr int64_t kCandidatesPerRow = 10;

enum Argument {
    kSource,
    kQuery,
    kEmbedding,
    kTopK,
    kFilter,
    kCandidates,
    kFusion,
    kRrfK,
    kVectorWeight,
    kTextWeight,
    kVectorIndex,
    kTextIndex,
    kKey
};

const char* text_or_null(FunctionCallInfo fcinfo, int argument) {
    return PG_ARGISNULL(argument) ? nullptr
                                  : pg::call([&] { return TextDatumGetCString(PG_GETARG_DATUM(argument)); });
}

size_t read_count(FunctionCallInfo fcinfo, Argument argument, const char* name, int least) {
    if (PG_ARGISNULL(argument) || PG_GETARG_INT32(argument) < least)
        throw Error(kInvalidParameter, strformat("%s must be %d or more", name, least));
    return PG_GETARG_INT32(argument);
}

double read_factor(FunctionCallInfo fcinfo, Argument argument, const char* name) {
    if (PG_ARGISNULL(argument) || !std::isfinite(PG_GETARG_FLOAT8(argument)) ||
        PG_GETARG_FLOAT8(argument) < 0)
        throw Error(kInvalidParameter, strformat("%s must be a finite number, 0 or more", name));
    return PG_GETARG_FLOAT8(argument);
}

Fusion read_fusion(FunctionCallInfo fcinfo) {
    const std::string_view kind = PG_ARGISNULL(kFusion) ? "" : text_or_null(fcinfo, kFusion);
    if (kind != "rrf" && kind != "minmax")
        throw Error(kInvalidParameter, "fusion must be 'rrf' or 'minmax'");
    return {kind == "rrf" ? Fusion::Kind::rrf : Fusion::Kind::minmax,
            read_factor(fcinfo, kRrfK, "k"),
            {read_factor(fcinfo, kVectorWeight, "vector_weight"),
             read_factor(fcinfo, kTextWeight, "text_weight")}};
}

Oid source_table(FunctionCallInfo fcinfo) {
    const Oid type = get_fn_expr_argtype(fcinfo->flinfo, kSource);
    const Oid table = pg::call(get_typ_typrelid, type);
    if (!pg::call(pg::is_table, table))
        throw Error(ERRCODE_WRONG_OBJECT_TYPE,
                    strformat("type %s is not that of a table's rows", pg::call(format_type_be, type)))
            .with_hint("Name a table or a materialized view in the first argument, as in NULL::docs.");
    return table;
}

SideQuery embedding_query(FunctionCallInfo fcinfo, const HybridTable& table) {
    SideQuery query{
        table.vector_index(text_or_null(fcinfo, kVectorIndex)),
        {get_fn_expr_argtype(fcinfo->flinfo, kEmbedding), pg::detoast(PG_GETARG_DATUM(kEmbedding))}};
    const int given = types::dimensions_of(types::VectorType::vector, query.value.datum);
    if (query.index.type_modifier > 0 && query.index.type_modifier != given)
        throw Error(kDataException, strformat("the embedding has %d dimensions, but %s has %d", given,
                                              query.index.operand.c_str(), query.index.type_modifier))
            .with_hint("Embed the query with the model that embedded the rows.");
    return query;
}

SideQuery words_query(FunctionCallInfo fcinfo, const HybridTable& table, int index_argument) {
    return {table.text_index(text_or_null(fcinfo, index_argument)),
            Value::of_text(text_or_null(fcinfo, kQuery))};
}

Oid extension_schema(FunctionCallInfo fcinfo) {
    return pg::call(get_func_namespace, fcinfo->flinfo->fn_oid);
}

void put_row(const ReturnSetInfo& result, Datum whole_row, const FusedRow& row) {
    const Candidate* near = row.found[kVectorSide];
    const Candidate* words = row.found[kTextSide];
    Datum values[] = {whole_row,
                      Float8GetDatum(row.score),
                      Int32GetDatum(near != nullptr ? near->rank : 0),
                      Int32GetDatum(words != nullptr ? words->rank : 0),
                      Float8GetDatum(near != nullptr ? near->value : 0),
                      Float8GetDatum(words != nullptr ? 0 - words->value : 0)};
    bool nulls[] = {false, false, near == nullptr, words == nullptr, near == nullptr, words == nullptr};
    pg::call([&] { tuplestore_putvalues(result.setResult, result.setDesc, values, nulls); });
}

}  // namespace

BRAID_FUNCTION(braid_hybrid_search) {
    const size_t top_k = read_count(fcinfo, kTopK, "top_k", 0);
    const size_t depth = PG_ARGISNULL(kCandidates) ? kCandidatesPerRow * top_k
                                                   : read_count(fcinfo, kCandidates, "candidates", 1);
    const Fusion fusion = read_fusion(fcinfo);
    pg::call(InitMaterializedSRF, fcinfo, MAT_SRF_USE_EXPECTED_DESC);

    const SpiConnection connection;
    const HybridTable table(source_table(fcinfo));
    HybridFilter filter =
        PG_ARGISNULL(kFilter) ? HybridFilter() : HybridFilter(table, PG_GETARG_DATUM(kFilter));
    const PortableText portable(table.is_sharded());
    BySide<std::optional<SideQuery>> queries;
    if (!PG_ARGISNULL(kEmbedding))
        queries[kVectorSide] = embedding_query(fcinfo, table);
    if (!PG_ARGISNULL(kQuery))
        queries[kTextSide] = words_query(fcinfo, table, kTextIndex);

    const std::vector<Column> key = table.key(text_or_null(fcinfo, kKey));
    Ranking ranking(key);
    HybridParts parts(table, extension_schema(fcinfo), key, std::move(filter));
    BySide<std::vector<Candidate>> candidates = parts.find(queries, depth);
    for (std::vector<Candidate>& side : candidates)
        ranking.rank(side, depth);
    const std::vector<FusedRow> rows = ranking.fuse(candidates, fusion, top_k);
    const std::vector<Datum> whole_rows = parts.fetch(rows);
    parts.finish();

    for (size_t i = 0; i < rows.size(); ++i)
        if (whole_rows[i] != 0)
            put_row(*reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo), whole_rows[i], rows[i]);
    return 0;
}

BRAID_FUNCTION(braid_bm25_table_query) {
    constexpr int kIndexArgument = 2;
    if (PG_ARGISNULL(kQuery))
        PG_RETURN_NULL();
    const SpiConnection connection;
    const HybridTable table(source_table(fcinfo));
    const PortableText portable(table.is_sharded());
    HybridParts parts(table, extension_schema(fcinfo), {}, {});
    const Value bound = parts.bind(words_query(fcinfo, table, kIndexArgument));
    parts.finish();
    return pg::call(SPI_datumTransfer, bound.datum, false, -1);
}

}  // namespace braid::fusion
