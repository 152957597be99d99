// braid_verify: the method checks its own pages, and this file its rows against the table's.
#include <algorithm>
#include <vector>

#include "core/base/sort.h"
#include "index/filter/tree.h"
#include "index/inspect/open_index.h"

extern "C" {
#include "access/tableam.h"
#include "common/hashfn.h"
#include "utils/snapmgr.h"
}

namespace braid::index {
namespace {

// A row as the index holds it: its address, and a digest of its filter columns.
class Entry {
public:
    Entry(ItemPointerData tid, std::span<const std::byte> filter_bytes)
        : bits_(pg::tid_number(tid) << 16 |
                static_cast<uint16_t>(hash_bytes(reinterpret_cast<const unsigned char*>(filter_bytes.data()),
                                                 static_cast<int>(filter_bytes.size())))) {}

    uint64_t row() const { return bits_ >> 16; }
    BlockNumber block() const { return static_cast<BlockNumber>(bits_ >> 32); }
    OffsetNumber offset() const { return static_cast<OffsetNumber>(row()); }
    auto operator<=>(const Entry&) const = default;

private:
    uint64_t bits_;
};

class Verifier {
public:
    explicit Verifier(const OpenIndex& opened) : opened_(opened), width_(filter_width(opened.index())) {}

    // `source` checks a structure that should hold every row, and visits them.
    void run(FunctionRef<void(EntryVisitor)> source) {
        read_index(source);
        if (opened_.heap()->rd_tableam == GetHeapamTableAmRoutine())
            check_addresses();
        check_table();
    }

private:
    [[noreturn]] void fail(Entry entry, const char* problem) const {
        throw pg::corruption(opened_.index(),
                             strformat("Row (%u,%u) %s.", entry.block(), entry.offset(), problem));
    }

    void read_index(FunctionRef<void(EntryVisitor)> source) {
        source([&](ItemPointerData tid, const std::byte* filter_bytes) {
            entries_.emplace_back(tid, std::span(filter_bytes, width_));
        });
        sort_cancellably(entries_);
        if (const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::row); twice != entries_.end())
            fail(*twice, "is in the index twice");
    }

    // An address that VACUUM has freed will go to another row, which the index would then give by mistake.
    void check_addresses() const {
        const BlockNumber pages = pg::page_count(opened_.heap());
        for (auto entry = entries_.begin(); entry != entries_.end();) {
            check_interrupts();
            if (entry->block() >= pages)
                fail(*entry, "is in the index, but past the end of the table");
            const pg::LockedPage page = pg::lock_any_page(opened_.heap(), entry->block(), pg::Lock::share);
            for (; entry != entries_.end() && entry->block() == page.block(); ++entry)
                if (!starts_a_row(BufferGetPage(page.buffer()), entry->offset()))
                    fail(*entry, "is in the index, but not in the table");
        }
    }

    static bool starts_a_row(Page page, OffsetNumber offset) {
        if (offset < FirstOffsetNumber || offset > PageGetMaxOffsetNumber(page))
            return false;
        ItemId line = PageGetItemId(page, offset);
        return ItemIdIsNormal(line)
                   ? !HeapTupleHeaderIsHeapOnly(reinterpret_cast<HeapTupleHeader>(PageGetItem(page, line)))
                   : ItemIdIsUsed(line);
    }

    void check_table() const {
        std::vector<std::byte> filter_bytes(width_);
        const auto check = [&](ItemPointerData tid, const Datum* values, const bool* nulls) {
            encode_filter_columns(opened_.index(), values, nulls, filter_bytes);
            const Entry expected(tid, filter_bytes);
            const auto found = std::ranges::lower_bound(entries_, expected.row(), {}, &Entry::row);
            if (found == entries_.end() || found->row() != expected.row())
                fail(expected, "is in the table, but not in the index");
            if (*found != expected)
                fail(expected, "has other filter values in the index than in the table");
        };
        opened_.visit_columns(pg::call(GetLatestSnapshot), check);
    }

    const OpenIndex& opened_;
    size_t width_;
    std::vector<Entry> entries_;
};

}  // namespace

BRAID_FUNCTION(braid_verify) {
    const OpenIndex opened(PG_GETARG_OID(0), OpenIndex::Right::owner, ShareLock);
    Verifier(opened).run([&](EntryVisitor visit) { opened.method().verify(opened.index(), visit); });
    if (FilterTree::belongs_in(opened.index()))
        Verifier(opened).run([&](EntryVisitor visit) { FilterTree(opened.index()).verify(visit); });
    PG_RETURN_BOOL(true);
}

}  // namespace braid::index
