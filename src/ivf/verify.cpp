// Every page that is reached names its kind, generation, list and position, so none can have two owners.
#include <algorithm>
#include <iterator>

#include "ivf/draft.h"
#include "ivf/operations.h"

namespace braid::ivf {
namespace {

using RowVisitor = FunctionRef<void(uint32_t position, lists::RowAddress)>;

void check_list(Relation index, const List& list, RowVisitor visit) {
    const Chain chain = list.chain();
    bool has_open_page = chain.head == InvalidBlockNumber && chain.open == InvalidBlockNumber;
    list.walk([&](const pg::LockedPage& page) {
        if (page.tag().retired_at != 0)
            throw pg::corruption(index, strformat("Block %u is free, but still in a list.", page.block()));
        has_open_page |= page.block() == chain.open;
        for (const lists::RowAddress address : addresses_in(page, list.layout()))
            visit(page.tag().label, address);
    });
    if (!has_open_page)
        throw pg::corruption(
            index, strformat("Inserts would go to block %u, which is not in their list.", chain.open));
}

// The rows that are in every table, sorted. One that is only in some was left by an insert that failed.
// A row is as often in the result as it is in the table that repeats it most.
std::vector<uint64_t> rows_of(Relation index, const Generation& generation) {
    std::vector<uint64_t> common;
    for (uint32_t first = 0; first < generation.lists(); first += generation.lists_per_table()) {
        std::vector<uint64_t> rows;
        for (uint32_t list = first; list < first + generation.lists_per_table(); ++list)
            check_list(index, generation.list(index, list),
                       [&](uint32_t, lists::RowAddress address) { rows.push_back(address.number()); });
        std::ranges::sort(rows);
        if (first > 0) {
            std::erase_if(rows, [&](uint64_t row) { return !std::ranges::binary_search(common, row); });
            std::erase_if(common, [&](uint64_t row) { return !std::ranges::binary_search(rows, row); });
        }
        std::vector<uint64_t> merged;
        std::ranges::set_union(common, rows, std::back_inserter(merged));
        common = std::move(merged);
    }
    return common;
}

}  // namespace

void verify(Relation index, index::TidVisitor visit) {
    const Meta meta = read_meta(index);
    if (meta.previous.exists() != (meta.stage == Stage::moving) ||
        (!meta.current.exists() && meta.stage != Stage::steady))
        throw pg::corruption(index, "The metapage's generations do not fit its stage.");
    check_list(index, DistancelessList(index).list(),
               [&](uint32_t, lists::RowAddress address) { visit(tid_of(address)); });
    if (!meta.current.exists())
        return;

    // Read anew, not from the cache.
    const Generation current(index, meta.current);
    if (meta.stage == Stage::training)
        read_draft(index, meta, current.model().shape().dims);
    const std::vector<uint64_t> rows = rows_of(index, current);
    for (const uint64_t row : rows)
        visit(pg::tid_from_number(row));
    if (!meta.previous.exists())
        return;

    const Generation previous(index, meta.previous);
    for (uint32_t list = 0; list < previous.lists(); ++list) {
        check_list(index, previous.list(index, list), [&](uint32_t position, lists::RowAddress address) {
            const Place place{list, position};
            const bool is_moved =
                place < meta.progress.next ||
                (place < meta.progress.begun && std::ranges::binary_search(rows, address.number()));
            if (list < previous.lists_per_table() && !is_moved)
                visit(tid_of(address));
        });
    }
}

}  // namespace braid::ivf
