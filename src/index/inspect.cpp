// braid_index_info and braid_verify.
#include <algorithm>
#include <vector>

#include "index/open_index.h"

extern "C" {
#include "access/tableam.h"
#include "catalog/index.h"
#include "commands/defrem.h"
#include "nodes/execnodes.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"
}

namespace braid::index {
namespace {

Error row_damage(Relation index, ItemPointerData tid, const char* problem) {
    return pg::corruption(
        index, strformat("Row (%u,%u) %s.", ItemPointerGetBlockNumberNoCheck(&tid), tid.ip_posid, problem));
}

// Sorted, having checked the structure and that each row comes once.
std::vector<uint64_t> indexed_rows(const OpenIndex& opened) {
    std::vector<uint64_t> rows;
    const BlockNumber table_pages = pg::page_count(opened.heap());
    opened.method().verify(opened.index(), [&](ItemPointerData tid) {
        if (ItemPointerGetBlockNumberNoCheck(&tid) >= table_pages)
            throw row_damage(opened.index(), tid, "is in the index, but past the end of the table");
        rows.push_back(pg::tid_number(tid));
    });
    std::sort(rows.begin(), rows.end());
    if (const auto twice = std::adjacent_find(rows.begin(), rows.end()); twice != rows.end())
        throw row_damage(opened.index(), pg::tid_from_number(*twice), "is in the index twice");
    return rows;
}

// Visits the live rows that belong in the index, by the address that it should hold for each.
void visit_live_rows(const OpenIndex& opened, TidVisitor visit) {
    const IndexBuildCallback trampoline = [](Relation, ItemPointer tid, Datum*, bool*, bool, void* target) {
        pg::fence([&] { (*static_cast<TidVisitor*>(target))(*tid); });
    };
    pg::call([&] {
        // Index expressions are the owner's code, so they run with the owner's rights, as in a build.
        Oid user = InvalidOid;
        int security = 0;
        GetUserIdAndSecContext(&user, &security);
        SetUserIdAndSecContext(opened.heap()->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
        const int settings = NewGUCNestLevel();

        IndexInfo* info = BuildIndexInfo(opened.index());
        info->ii_Concurrent = true;
        Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
        TableScanDesc scan = table_beginscan_strat(opened.heap(), snapshot, 0, nullptr, true, true);
        table_index_build_scan(opened.heap(), opened.index(), info, true, false, trampoline, &visit, scan);
        UnregisterSnapshot(snapshot);

        AtEOXact_GUC(false, settings);
        SetUserIdAndSecContext(user, security);
    });
}

}  // namespace

BRAID_FUNCTION(braid_index_info) {
    const OpenIndex opened(PG_GETARG_OID(0), OpenIndex::Right::reader);
    Report report;
    report.add_text("method", pg::call(get_am_name, opened.index()->rd_rel->relam));
    report.add_number("bytes", static_cast<double>(pg::page_count(opened.index())) * BLCKSZ);
    opened.method().describe(opened.index(), report);
    return report.finish();
}

BRAID_FUNCTION(braid_verify) {
    const OpenIndex opened(PG_GETARG_OID(0), OpenIndex::Right::owner, ShareLock);
    const std::vector<uint64_t> rows = indexed_rows(opened);
    visit_live_rows(opened, [&](ItemPointerData tid) {
        if (!std::binary_search(rows.begin(), rows.end(), pg::tid_number(tid)))
            throw row_damage(opened.index(), tid, "is in the table, but not in the index");
    });
    PG_RETURN_BOOL(true);
}

}  // namespace braid::index
