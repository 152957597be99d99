// Every page that is reached names its kind, generation, list and position, so none can have two owners.
#include <algorithm>

#include "core/base/sort.h"
#include "ivf/draft.h"
#include "ivf/retrain.h"
#include "ivf/verbs.h"
#include "pg/blob.h"

namespace braid::ivf {
namespace {

using RowVisitor = FunctionRef<void(Place, lists::RowAddress, const std::byte* filter_bytes)>;

class Verifier {
public:
    Verifier(Relation index, index::EntryVisitor visit)
        : index_(index), visit_(visit), meta_(read_meta(index)) {}

    void run() {
        if (meta_.previous.exists() != (meta_.stage == Stage::moving) ||
            (!meta_.current.exists() && meta_.stage != Stage::steady))
            throw pg::corruption(index_, "The metapage's generations do not fit its stage.");
        check_list(DistancelessList(index_).list(), 0,
                   [&](Place, lists::RowAddress address, const std::byte* filters) {
                       visit_(tid_of(address), filters);
                   });
        if (meta_.current.exists())
            check_generations();
        check_ownership();
    }

private:
    // They are read anew, not from the cache.
    void check_generations() {
        const Generation current(index_, meta_.current);
        check_model_pages(meta_.current);
        if (meta_.stage == Stage::training)
            read_draft(index_, meta_, current.model().shape().dims);
        const std::vector<uint64_t> rows = check_generation(current, [](Place, uint64_t) { return false; });
        if (!meta_.previous.exists())
            return;
        const Generation previous(index_, meta_.previous);
        check_model_pages(meta_.previous);
        check_generation(previous, [&](Place place, uint64_t row) {
            return place < meta_.progress.next ||
                   (place < meta_.progress.begun && std::ranges::binary_search(rows, row));
        });
    }

    // Visits the rows that are in every table and have not moved on, and returns the former, sorted. A row
    // that is only in some tables was left by an insert that failed.
    std::vector<uint64_t> check_generation(const Generation& generation,
                                           FunctionRef<bool(Place, uint64_t)> has_moved) {
        std::vector<uint64_t> common = check_table(generation, 0);
        for (uint32_t first = generation.lists_per_table(); first < generation.lists();
             first += generation.lists_per_table()) {
            const std::vector<uint64_t> rows = check_table(generation, first);
            std::erase_if(common, [&](uint64_t row) {
                check_interrupts();
                return !std::ranges::binary_search(rows, row);
            });
        }
        for (uint32_t list = 0; list < generation.lists_per_table(); ++list)
            visit_rows(generation.list(index_, list), list,
                       [&](Place place, lists::RowAddress address, const std::byte* filters) {
                           if (std::ranges::binary_search(common, address.number()) &&
                               !has_moved(place, address.number()))
                               visit_(tid_of(address), filters);
                       });
        return common;
    }

    // Returns the rows of the table that starts with this list, sorted.
    std::vector<uint64_t> check_table(const Generation& generation, uint32_t first) {
        std::vector<uint64_t> rows;
        for (uint32_t list = first; list < first + generation.lists_per_table(); ++list)
            check_list(generation.list(index_, list), list,
                       [&](Place, lists::RowAddress address, const std::byte*) {
                           rows.push_back(address.number());
                       });
        sort_cancellably(rows);
        if (std::ranges::adjacent_find(rows) != rows.end())
            throw pg::corruption(index_, "A row is in the index twice.");
        return rows;
    }

    void check_list(const List& list, uint32_t number, RowVisitor visit) {
        const Chain chain = list.chain();
        bool has_open_page = chain.head == InvalidBlockNumber && chain.open == InvalidBlockNumber;
        BlockNumber tail = InvalidBlockNumber;
        list.walk([&](const pg::LockedPage& page) {
            has_open_page |= page.block() == chain.open;
            tail = page.block();
            ++listed_pages_;
        });
        if (!has_open_page)
            throw pg::corruption(
                index_, strformat("Inserts would go to block %u, which is not in their list.", chain.open));
        if (tail != chain.tail)
            throw pg::corruption(index_, strformat("List %u does not end at block %u.", number, chain.tail));
        visit_rows(list, number, visit);
    }

    static void visit_rows(const List& list, uint32_t number, RowVisitor visit) {
        list.walk([&](const pg::LockedPage& page) {
            const std::byte* filters = list.layout().filters(block_of(page));
            for (const lists::RowAddress address : addresses_in(page, list.layout())) {
                visit({number, page.tag().label}, address, filters);
                filters += list.layout().filter_bytes();
            }
        });
    }

    void check_model_pages(const GenerationInfo& info) const {
        std::vector<BlockNumber> blocks;
        pg::read_blob(index_, info.model, kModelPage, info.number, &blocks);
        const std::vector<std::byte> directory =
            pg::read_blob(index_, info.directory, kModelPage, info.number, &blocks);
        for (size_t at = 0; at < directory.size(); at += sizeof(BlockNumber))
            std::memcpy(&blocks.emplace_back(), &directory[at], sizeof(BlockNumber));
        for (const BlockNumber block : blocks)
            if (pg::lock_any_page(index_, block, pg::Lock::share).tag().retired_at != 0)
                throw pg::corruption(index_, strformat("Block %u is both in use and free.", block));
    }

    // No page of a list is free, and none that is in use is outside its list.
    void check_ownership() const {
        size_t list_pages = 0;
        for (BlockNumber block = pg::page_count(index_); block-- > pg::kMetaBlock + 1;) {
            check_interrupts();
            const pg::LockedPage page = pg::lock_any_page(index_, block, pg::Lock::share);
            list_pages += page.is(kListPage) && page.tag().retired_at == 0 && !is_orphan(meta_, page) ? 1 : 0;
        }
        if (list_pages != listed_pages_)
            throw pg::corruption(index_, strformat("The lists have %zu pages, but %zu are in use for them.",
                                                   listed_pages_, list_pages));
    }

    Relation index_;
    index::EntryVisitor visit_;
    Meta meta_;
    size_t listed_pages_ = 0;
};

}  // namespace

void verify(Relation index, index::EntryVisitor visit) {
    Verifier(index, visit).run();
}

}  // namespace braid::ivf
