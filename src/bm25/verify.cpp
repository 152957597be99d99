#include "bm25/meta.h"
#include "bm25/reader.h"
#include "bm25/verbs.h"

namespace braid::bm25 {
namespace {

void verify_ownership(Relation index, const Meta& meta) {
    std::vector<bool> is_owned(pg::page_count(index));
    const auto claim = [&](BlockNumber block) {
        check_interrupts();
        if (block == pg::kMetaBlock || block >= is_owned.size() || is_owned[block])
            throw pg::corruption(index, strformat("Block %u is in use twice, or does not exist.", block));
        is_owned[block] = true;
        if (pg::lock_any_page(index, block, pg::Lock::share).tag().retired_at != 0)
            throw pg::corruption(index, strformat("Block %u is both in use and free.", block));
    };
    for (const BlockNumber block : meta.log_blocks) {
        if (block == InvalidBlockNumber)
            continue;
        claim(block);
        pg::lock_page(index, block, kLogPage);
    }
    for (const SegmentRef& segment : meta.segments()) {
        for (const FileRef file : {segment.data, segment.tombstones}) {
            if (file.generation >= meta.next_generation)
                throw pg::corruption(index,
                                     strformat("Generation %u is in use before its time.", file.generation));
            std::ranges::for_each(blocks_of(index, file), claim);
        }
    }
}

void verify_tombstones(Relation index, const text::LiveSegment& live, const text::Source& stored) {
    text::MemoryFile expected;
    text::write_tombstones(*live.segment, live.dead->docs(), expected);
    if (text::Reader(expected, 0).view(0, expected.size()) != text::Reader(stored, 0).view(0, stored.size()))
        throw pg::corruption(index, "The statistics of a segment's dead rows are wrong.");
}

}  // namespace

// It reads every page afresh: what the backend has cached may be sound though the pages are not.
void verify(Relation index, index::EntryVisitor visit) {
    const Meta meta = read_meta(index);
    verify_ownership(index, meta);
    const auto visit_row = [&](std::string_view row) { visit(tid_of(row), filter_bytes_of(row)); };
    const View view = IndexReader().view_as_stored(index);
    const text::Corpus& corpus = view.corpus(index);
    for (size_t i = 0; i < corpus.segments.size(); ++i) {
        const auto& [segment, dead] = corpus.segments[i];
        text::verify_segment(*segment);
        if (const FileRef file = meta.segments()[i].tombstones; file.exists())
            verify_tombstones(index, corpus.segments[i], *open_file(std::make_shared<Relation>(index), file));
        text::RowCursor rows(*segment, text::kScanReadAhead);
        for (text::Doc doc = 0; doc < segment->doc_count(); ++doc) {
            if (!dead->contains(doc))
                visit_row(rows[doc]);
        }
    }
    for (text::Doc row = 0; row < corpus.pending_count; ++row)
        visit_row(corpus.pending->bytes(row));
}

}  // namespace braid::bm25
