#include "index/scan.h"

#include <optional>
#include <vector>

#include "index/method.h"
#include "index/table/row_check.h"
#include "pg/compat.h"
#include "pg/memory.h"

extern "C" {
#include "access/amapi.h"
#include "access/relscan.h"
#include "access/table.h"
#include "nodes/tidbitmap.h"
#include "pgstat.h"
#include "utils/snapmgr.h"
}

namespace braid::index {
namespace {

class Scan {
public:
    Scan(IndexScanDesc scan, MemoryContext memory)
        : scan_(scan),
          memory_(memory),
          search_memory_(pg::call(pg::new_context, memory, "pg_braid search")) {}

    static Scan& of(IndexScanDesc scan) { return *static_cast<Scan*>(scan->opaque); }

    void restart() {
        if (search_)
            search_->close();
        search_.reset();
        filter_.reset();
        matches_.clear();
        is_started_ = false;
        MemoryContextReset(search_memory_);
    }

    void end() {
        restart();
        if (opened_heap_ != nullptr)
            pg::call(table_close, opened_heap_, NoLock);
        MemoryContextDelete(memory_);
    }

    bool next() {
        const pg::InContext in_search(search_memory_);
        if (!start() || !search_->next(hit))
            return false;
        (*check_row_)(hit.tid);
        scan_->xs_heaptid = hit.tid;
        scan_->xs_recheck = needs_recheck_ || hit.needs_recheck;
        scan_->xs_recheckorderby = false;
        if (scan_->numberOfOrderBys > 0) {
            scan_->xs_orderbyvals[0] = Float8GetDatum(hit.value);
            scan_->xs_orderbynulls[0] = hit.is_null;
        }
        return true;
    }

    int64_t add_to(TIDBitmap* bitmap) {
        const pg::InContext in_search(search_memory_);
        return start() ? search_->add_to(bitmap, needs_recheck_) : 0;
    }

    SearchGoal goal;
    SearchCounts counts;
    Hit hit{};

private:
    // False if no row can match.
    bool start() {
        if (std::exchange(is_started_, true))
            return search_ != nullptr;
        // With no pin held, only an MVCC snapshot is safe from the reuse of a row's address.
        if (!IsMVCCSnapshot(scan_->xs_snapshot))
            throw Error(ERRCODE_FEATURE_NOT_SUPPORTED,
                        strformat("index \"%s\" cannot enforce a constraint",
                                  RelationGetRelationName(scan_->indexRelation)));
        if (scan_->numberOfOrderBys > 1)
            throw Error(ERRCODE_FEATURE_NOT_SUPPORTED, "an index scan can order by only one distance");
        pgstat_count_index_scan(scan_->indexRelation);
        BRAID_COUNT_INDEX_SEARCH(scan_);
        check_row_.emplace(heap(), scan_->indexRelation);
        if (!sort_keys())
            return false;
        const ScanKeyData* order = scan_->numberOfOrderBys > 0 ? scan_->orderByData : nullptr;
        search_ = method_of(scan_->indexRelation)
                      ->search({scan_->indexRelation, heap(), scan_->xs_snapshot, order, matches_, *filter_,
                                goal, counts});
        return true;
    }

    // Parts the keys among the method, the filter and the executor's recheck. False if one is NULL.
    bool sort_keys() {
        constexpr int kNullTest = SK_SEARCHNULL | SK_SEARCHNOTNULL;
        std::vector<ScanKeyData> filter_keys;
        needs_recheck_ = false;
        for (const ScanKeyData& key : std::span(scan_->keyData, scan_->numberOfKeys)) {
            if ((key.sk_flags & (SK_ISNULL | kNullTest)) == SK_ISNULL)
                return false;
            const bool compares = is_comparison(key.sk_strategy) || (key.sk_flags & kNullTest) != 0;
            if (key.sk_attno > 1 && compares)
                filter_keys.push_back(key);
            else if (key.sk_attno > 1 || compares || (key.sk_flags & SK_SEARCHARRAY) != 0)
                needs_recheck_ = true;
            else
                matches_.push_back(key);
        }
        filter_.emplace(scan_->indexRelation, filter_keys, goal.allowed);
        needs_recheck_ |= filter_->needs_recheck();
        return true;
    }

    // A bitmap scan is not told its table, though the executor has locked it.
    Relation heap() {
        if (scan_->heapRelation != nullptr)
            return scan_->heapRelation;
        if (opened_heap_ == nullptr)
            opened_heap_ = pg::call(table_open, scan_->indexRelation->rd_index->indrelid, AccessShareLock);
        return opened_heap_;
    }

    IndexScanDesc scan_;
    MemoryContext memory_;
    MemoryContext search_memory_;
    Relation opened_heap_ = nullptr;
    bool is_started_ = false;
    bool needs_recheck_ = false;
    std::vector<ScanKeyData> matches_;
    std::optional<RowCheck> check_row_;
    std::optional<Filter> filter_;
    std::unique_ptr<Search> search_;
};

IndexScanDesc begin_scan(Relation index, int key_count, int order_count) {
    IndexScanDesc scan = RelationGetIndexScan(index, key_count, order_count);
    return pg::fence([&] {
        MemoryContext memory = pg::call(pg::new_context, CurrentMemoryContext, "pg_braid scan");
        pg::call([&] {
            scan->xs_orderbyvals = static_cast<Datum*>(MemoryContextAlloc(memory, sizeof(Datum)));
            scan->xs_orderbynulls = static_cast<bool*>(MemoryContextAlloc(memory, sizeof(bool)));
        });
        scan->opaque = &pg::make_in_context<Scan>(memory, scan, memory);
        return scan;
    });
}

void rescan(IndexScanDesc scan, ScanKey keys, int, ScanKey order, int) {
    pg::fence([&] { Scan::of(scan).restart(); });
    if (keys != nullptr && scan->numberOfKeys > 0)
        std::memmove(scan->keyData, keys, scan->numberOfKeys * sizeof(ScanKeyData));
    if (order != nullptr && scan->numberOfOrderBys > 0)
        std::memmove(scan->orderByData, order, scan->numberOfOrderBys * sizeof(ScanKeyData));
}

}  // namespace

int64_t Search::add_to(TIDBitmap* bitmap, bool needs_recheck) {
    int64_t count = 0;
    for (Hit hit{}; next(hit); ++count)
        pg::call(tbm_add_tuples, bitmap, &hit.tid, 1, needs_recheck || hit.needs_recheck);
    return count;
}

void set_scan_callbacks(IndexAmRoutine& routine, bool has_bitmap_scans) {
    routine.ambeginscan = begin_scan;
    routine.amrescan = rescan;
    routine.amgettuple = [](IndexScanDesc scan, ScanDirection) {
        return pg::fence([&] { return Scan::of(scan).next(); });
    };
    routine.amendscan = [](IndexScanDesc scan) { pg::fence([&] { Scan::of(scan).end(); }); };
    if (has_bitmap_scans)
        routine.amgetbitmap = [](IndexScanDesc scan, TIDBitmap* bitmap) {
            return pg::fence([&]() -> int64 { return Scan::of(scan).add_to(bitmap); });
        };
}

void set_goal(IndexScanDesc scan, const SearchGoal& goal) {
    Scan::of(scan).goal = goal;
}

const Hit& last_hit(IndexScanDesc scan) {
    return Scan::of(scan).hit;
}

const SearchCounts& search_counts(IndexScanDesc scan) {
    return Scan::of(scan).counts;
}

}  // namespace braid::index
