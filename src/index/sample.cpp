#include "index/sample.h"

#include <algorithm>

#include "core/random.h"
#include "pg/memory.h"
#include "pg/page.h"

extern "C" {
#include "access/tableam.h"
}

namespace braid::index {

double sample_table(Relation heap, Relation index, IndexInfo* info, size_t count,
                    FunctionRef<bool(Datum)> take) {
    const BlockNumber pages = pg::page_count(heap);
    // Rows of one page are often alike, so a large table gives few from each.
    const size_t per_page = std::max<size_t>(4, 2 * count / std::max<BlockNumber>(pages, 1) + 1);
    size_t taken = 0;
    size_t limit = 0;
    double seen = 0;
    pg::ScratchContext row_memory;
    const auto visit = [&](Datum value) {
        ++seen;
        if (taken == limit)
            return;
        {
            const pg::InContext in_row(row_memory.get());
            taken += take(value) ? 1 : 0;
        }
        row_memory.reset();
    };
    FunctionRef<void(Datum)> callback = visit;
    const IndexBuildCallback trampoline = [](Relation, ItemPointer, Datum* values, bool* nulls, bool,
                                             void* target) {
        if (!nulls[0])
            pg::fence([&] { (*static_cast<FunctionRef<void(Datum)>*>(target))(values[0]); });
    };

    const Scatter scatter(pages);
    uint64_t visited = 0;
    for (; visited < pages && taken < count; ++visited) {
        limit = std::min(count, taken + per_page);
        const auto block = static_cast<BlockNumber>(scatter[visited]);
        pg::call([&] {
            table_index_build_range_scan(heap, index, info, false, false, false, block, 1, trampoline,
                                         &callback, nullptr);
        });
    }
    return visited == 0 ? 0 : seen * pages / static_cast<double>(visited);
}

}  // namespace braid::index
