// braid_index_info and braid_verify.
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

void describe(Relation index, index::Report& report) {
    const std::shared_ptr<IndexReader> reader = IndexReader::of(index);
    const View view = reader->view_as_stored(index);
    const text::Corpus& corpus = view.corpus(index);
    const Meta meta = read_meta(index);
    types::Bm25Query::Binding binding{reader->analysis()};
    apply_tuning(index, binding);
    const types::Analysis& analysis = binding.analysis;

    report.add_number("format_version", kFormatVersion);
    report.add_text("analyzer_version", analyzer_version_of(meta));
    report.add_flag("needs_reindex", reader->needs_reindex());
    report.add_object("options", [&] {
        if (analysis.text_config.empty()) {
            report.add_text("language", analysis.language);
            report.add_flag("stopwords", analysis.stopwords);
        } else {
            report.add_text("text_config", analysis.text_config);
        }
        if (!analysis.field_weights.empty())
            report.add_text("field_weights", analysis.field_weights);
        report.add_number("k1", binding.k1);
        report.add_number("b", binding.b);
    });

    double rows = corpus.pending_count;
    double dead_rows = 0;
    double segment_bytes = 0;
    for (const auto& [segment, dead] : corpus.segments) {
        rows += segment->doc_count() - dead->totals().count;
        dead_rows += dead->totals().count;
        segment_bytes += static_cast<double>(segment->source().size());
    }
    const text::Statistics statistics = corpus.statistics({});
    const double total_length =
        static_cast<double>(statistics.total_length) * text::FieldWeights(analysis.field_weights).unit();
    report.add_number("rows", rows);
    report.add_number("dead_rows", dead_rows);
    report.add_number("average_length", total_length / std::max(static_cast<double>(statistics.rows), 1.0));
    report.add_number("segments", static_cast<double>(corpus.segments.size()));
    report.add_number("segment_bytes", segment_bytes);
    report.add_number("pending_rows", corpus.pending_count);
    report.add_number("pending_bytes", static_cast<double>(meta.stamp.log_end - meta.stamp.log_start));
}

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
