// braid_recall: rows of the table are the queries, and none counts as its own neighbour.
#include <algorithm>
#include <cmath>

#include "core/base/random.h"
#include "index/inspect/exact_search.h"
#include "index/inspect/open_index.h"
#include "pg/memory.h"

extern "C" {
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
}

namespace braid::index {
namespace {

constexpr int kMaxSamples = 100'000;

struct Query {
    ItemPointerData tid;
    Datum vector;
};

std::vector<Query> sample_queries(const OpenIndex& opened, size_t count) {
    MemoryContext memory = CurrentMemoryContext;
    std::vector<Query> queries;
    Random random(1);
    uint64_t seen = 0;
    opened.visit_rows(GetActiveSnapshot(), [&](ItemPointerData tid, Datum value, bool is_null) {
        const uint64_t place = is_null ? count : seen < count ? seen++ : random.below(++seen);
        if (place >= count)
            return;
        const pg::InContext lasting(memory);
        const Query query{tid, pg::call([&] { return PointerGetDatum(PG_DETOAST_DATUM_COPY(value)); })};
        if (place == queries.size())
            queries.push_back(query);
        else
            pfree(DatumGetPointer(std::exchange(queries[place], query).vector));
    });
    return queries;
}

// How many of the index's first `k` other rows are as near as `limit`. Rows that tie are all right answers.
size_t count_found(const OpenIndex& opened, const ScanKeyData& order, ItemPointerData self, size_t k,
                   double limit) {
    const pg::ScratchContext memory;
    const pg::InContext in_search(memory.get());
    const Filter filter(opened.index(), {}, nullptr);
    SearchCounts counts;
    const std::unique_ptr<Search> search = opened.method().search(
        {opened.index(), opened.heap(), GetActiveSnapshot(), &order, {}, filter, {.rows = k + 1}, counts});
    size_t found = 0;
    Hit hit{};
    for (size_t given = 0; given < k && search->next(hit);) {
        if (pg::tid_number(hit.tid) == pg::tid_number(self))
            continue;
        ++given;
        found += !hit.is_null && hit.value <= limit;
    }
    search->close();
    return found;
}

}  // namespace

BRAID_FUNCTION(braid_recall) {
    const OpenIndex opened(PG_GETARG_OID(0), OpenIndex::Right::reader);
    Relation index = opened.index();
    const int k = PG_GETARG_INT32(1);
    const int samples = PG_GETARG_INT32(2);
    if (!opened.method().traits().is_approximate)
        throw Error(ERRCODE_WRONG_OBJECT_TYPE,
                    strformat("\"%s\" is not a vector index", RelationGetRelationName(index)));
    if (samples < 1 || samples > kMaxSamples)
        throw Error(kInvalidParameter, strformat("samples must be from 1 to %d", kMaxSamples));
    check_result_size(samples, k);

    const VectorColumn column = VectorColumn::of(index);
    const auto strategy = static_cast<int16>(column.metric);
    const Oid distance = pg::call([&] {
        return get_opcode(get_opfamily_member(index->rd_opfamily[0], index->rd_opcintype[0],
                                              index->rd_opcintype[0], strategy));
    });
    const std::vector<Query> queries = sample_queries(opened, samples);
    std::vector<Datum> vectors(queries.size());
    std::ranges::transform(queries, vectors.begin(), &Query::vector);
    ExactSearch exact(column.type, column.metric, distance, std::move(vectors), size_t{1} + k);
    opened.visit_rows(GetActiveSnapshot(), [&](ItemPointerData tid, Datum value, bool is_null) {
        if (!is_null)
            exact.add({InvalidOid, tid}, value);
    });
    auto truths = exact.finish();

    size_t wanted = 0;
    size_t found = 0;
    for (size_t i = 0; i < queries.size(); ++i) {
        std::vector<ExactSearch::Neighbor>& truth = truths[i];
        std::erase_if(truth, [&](const ExactSearch::Neighbor& neighbor) {
            return std::isnan(neighbor.distance) ||
                   pg::tid_number(neighbor.row.tid) == pg::tid_number(queries[i].tid);
        });
        const size_t count = std::min<size_t>(truth.size(), k);
        if (count == 0)
            continue;
        ScanKeyData order;
        pg::call(ScanKeyEntryInitialize, &order, SK_ORDER_BY, 1, strategy, InvalidOid, InvalidOid, distance,
                 queries[i].vector);
        opened.as_owner(
            [&] { found += count_found(opened, order, queries[i].tid, count, truth[count - 1].distance); });
        wanted += count;
    }
    if (wanted == 0)
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(static_cast<double>(found) / static_cast<double>(wanted));
}

}  // namespace braid::index
