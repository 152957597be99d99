#include "index/table/sample.h"

#include <algorithm>

#include "core/base/random.h"
#include "pg/page.h"
#include "pg/row_visitor.h"

extern "C" {
#include "access/tableam.h"
}

namespace braid::index {
namespace {

double sample_rows(Relation heap, Relation index, IndexInfo* info, size_t count,
                   FunctionRef<bool(ItemPointerData, Datum)> take) {
    const BlockNumber pages = pg::page_count(heap);
    // Rows of one page are often alike, so a large table gives few from each.
    const size_t per_page = std::max<size_t>(4, 2 * count / std::max<BlockNumber>(pages, 1) + 1);
    uint64_t visited = 0;
    uint64_t seen = 0;
    size_t taken = 0;
    Random random(1);
    const auto visit = [&](ItemPointerData tid, const Datum* values, const bool* nulls) {
        // By chance and not by place, as rows that were loaded in turns may have the period of a page.
        if (!nulls[0] && random.below(++seen) < per_page * visited && taken < count)
            taken += take(tid, values[0]) ? 1 : 0;
    };
    pg::RowVisitor visitor(visit);

    for (const Scatter scatter(pages); visited < pages && taken < count;) {
        const auto block = static_cast<BlockNumber>(scatter[visited++]);
        pg::call([&] {
            table_index_build_range_scan(heap, index, info, false, false, false, block, 1,
                                         &pg::RowVisitor::callback, &visitor, nullptr);
        });
    }
    return visited == 0 ? 0 : static_cast<double>(seen) * pages / static_cast<double>(visited);
}

}  // namespace

double sample_table(Relation heap, Relation index, IndexInfo* info, size_t count,
                    FunctionRef<bool(Datum)> take) {
    return sample_rows(heap, index, info, count, [&](ItemPointerData, Datum value) { return take(value); });
}

std::vector<ItemPointerData> sample_addresses(Relation heap, Relation index, IndexInfo* info, size_t count) {
    std::vector<ItemPointerData> sample;
    Random random(2);
    sample_rows(heap, index, info, count, [&](ItemPointerData tid, Datum) {
        sample.push_back(tid);
        std::swap(sample.back(), sample[random.below(sample.size())]);
        return true;
    });
    return sample;
}

}  // namespace braid::index
