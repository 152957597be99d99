// braid_index_info and braid_verify.
#include <algorithm>
#include <vector>

#include "index/open_index.h"

extern "C" {
#include "commands/defrem.h"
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
    opened.visit_rows(pg::call(GetLatestSnapshot), [&](ItemPointerData tid, Datum, bool) {
        if (!std::binary_search(rows.begin(), rows.end(), pg::tid_number(tid)))
            throw row_damage(opened.index(), tid, "is in the table, but not in the index");
    });
    PG_RETURN_BOOL(true);
}

}  // namespace braid::index
