#include "bm25/meta.h"
#include "bm25/options.h"
#include "bm25/reader.h"
#include "bm25/verbs.h"

namespace braid::bm25 {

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

}  // namespace braid::bm25
