// braid_index_info.
#include "index/inspect/open_index.h"

extern "C" {
#include "commands/defrem.h"
}

namespace braid::index {

BRAID_FUNCTION(braid_index_info) {
    const OpenIndex opened(PG_GETARG_OID(0), OpenIndex::Right::reader);
    Report report;
    report.add_text("method", pg::call(get_am_name, opened.index()->rd_rel->relam));
    report.add_number("bytes", static_cast<double>(pg::page_count(opened.index())) * BLCKSZ);
    opened.method().describe(opened.index(), report);
    return report.finish();
}

}  // namespace braid::index
