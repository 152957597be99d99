#include "planner/bind/visible_rows.h"

#include "bm25/reader.h"
#include "bm25/rows.h"
#include "pg/memory.h"
#include "pg/row_fetcher.h"

extern "C" {
#include "access/sysattr.h"
#include "access/table.h"
#include "access/tableam.h"
#include "utils/snapmgr.h"
}

namespace braid::planner {
namespace {

// Bounds the memory, at up to 64 bytes a row.
constexpr uint64_t kMostRows = 1 << 21;
constexpr size_t kMostLabels = 64;
// About this many of an index's rows can be passed over in the time that one text takes to analyze.
constexpr uint64_t kIndexRowsPerText = 200;

// Finds the version of a row that the snapshot sees, from the address that an index holds.
class Versions {
public:
    explicit Versions(Oid table)
        : heap_(pg::call(table_open, table, AccessShareLock)),
          slot_(pg::call(table_slot_create, heap_, nullptr)) {
        pg::call([&] { fetcher_.emplace(heap_, GetActiveSnapshot()); });
    }

    bool is_among(ItemPointerData tid, const index::RowSet& rows) {
        return pg::call([&] { return fetcher_->fetch(tid, slot_); }) &&
               rows.contains(pg::tid_number(slot_->tts_tid));
    }

    void close() {
        pg::call([&] {
            ExecDropSingleTupleTableSlot(slot_);
            fetcher_->close();
            table_close(heap_, NoLock);
        });
    }

private:
    Relation heap_;
    TupleTableSlot* slot_;
    std::optional<pg::RowFetcher> fetcher_;
};

}  // namespace

void VisibleRows::Table::add(ItemPointerData tid, std::optional<std::string> label) {
    rows.insert(pg::tid_number(tid));
    blocks.insert(ItemPointerGetBlockNumberNoCheck(&tid));
    if (labels && label && labels->size() <= kMostLabels)
        labels->insert(*std::move(label));
    else
        labels.reset();
}

VisibleRows::VisibleRows(const VisibleTable& table) {
    Relation index = table.opened.index();
    const pg::ScratchContext query_memory;
    const pg::InContext in_query(query_memory.get());
    const Oid heap = RelationGetRelid(table.opened.heap());
    const AttrNumber labelled = IndexRelationGetNumberOfKeyAttributes(index) > 1
                                    ? index->rd_index->indkey.values[1]
                                    : InvalidAttrNumber;
    List* columns = pg::call([&] {
        List* address = lappend(lappend(NIL, column_of(heap, TableOidAttributeNumber)),
                                column_of(heap, SelfItemPointerAttributeNumber));
        return labelled != InvalidAttrNumber ? lappend(address, column_of(heap, labelled)) : address;
    });
    table.select(columns, [&](const Datum* values, const bool* nulls) {
        if (++uncounted_ > kMostRows) {
            tables_.clear();
            return;
        }
        tables_[DatumGetObjectId(values[0])].add(
            *reinterpret_cast<ItemPointer>(DatumGetPointer(values[1])),
            labelled != InvalidAttrNumber ? index::first_label(index, values[2], nulls[2]) : std::nullopt);
    });
}

bool VisibleRows::count_in(Relation leaf, const types::Analysis& analysis, const text::Query& terms) {
    statistics_.frequencies.resize(terms.terms.size());
    const auto found = tables_.find(leaf->rd_index->indrelid);
    if (found == tables_.end())
        return !tables_.empty();
    const Table& table = found->second;
    // An index that was built over broken chains of heap-only versions may hold another version's words.
    const std::shared_ptr<bm25::IndexReader> reader = bm25::IndexReader::of(leaf);
    if (reader->analysis() != analysis || leaf->rd_index->indcheckxmin)
        return false;

    text::SearchTerms wanted;
    text::Query labelled;
    if (table.labels) {
        std::vector<std::string> labels;
        std::ranges::transform(*table.labels, std::back_inserter(labels), bm25::term_of_label);
        wanted.required.push_back(&(labelled = text::any_of_terms(std::move(labels))));
    }
    Versions versions(found->first);
    // A heap-only version is on the page of the address that the index holds.
    wanted.accepts = [&](std::string_view row) {
        const ItemPointerData tid = bm25::tid_of(row);
        const bool is_visible =
            table.blocks.contains(ItemPointerGetBlockNumberNoCheck(&tid)) &&
            (table.rows.contains(pg::tid_number(tid)) || versions.is_among(tid, table.rows));
        uncounted_ -= is_visible ? 1 : 0;
        return is_visible;
    };
    const bm25::View view = reader->view(leaf);
    text::CorpusSearch search(view.corpus(leaf), std::move(wanted));
    const bool is_cheap = search.candidates() <= kIndexRowsPerText * table.rows.size();
    if (is_cheap)
        statistics_ += search.statistics(terms);
    versions.close();
    return is_cheap && uncounted_ > 0;
}

}  // namespace braid::planner
