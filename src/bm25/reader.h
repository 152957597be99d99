#pragma once

#include "bm25/files.h"
#include "types/text/analysis.h"

namespace braid::bm25 {

bool is_bm25(Relation index);

// An index's rows at one moment. Take it after the snapshot that it is for, which keeps its pages from reuse.
class View {
public:
    View(IndexHandle handle, std::shared_ptr<const text::Corpus> corpus)
        : handle_(std::move(handle)), corpus_(std::move(corpus)) {}

    // For as long as `index`, which may have been closed and opened again since, stays open.
    const text::Corpus& corpus(Relation index) const {
        *handle_ = index;
        return *corpus_;
    }

private:
    IndexHandle handle_;
    std::shared_ptr<const text::Corpus> corpus_;
};

// What a backend keeps of an index: how to analyze for it, the tops of its segments' dictionaries, and its
// pending rows, inverted.
class IndexReader {
public:
    static std::shared_ptr<IndexReader> of(Relation index);

    const types::Analysis& analysis() const { return analysis_; }
    text::RowFormat format() const { return format_; }
    // Refuses an index whose rows may hold other terms than analysis() makes of them now.
    View view(Relation index);
    View view_as_stored(Relation index);
    // As of the last view.
    bool needs_reindex() const { return is_reconfigured_ || has_mixed_terms_; }
    // Call this before adding a row that analysis() has made.
    void note_insert(Relation index);

    // How many rows to find for a LIMIT. Rows that turn out to be dead would cost a second search, so this
    // follows how far past their LIMIT the last scans went.
    size_t rows_to_find(size_t wanted) const;
    void note_scan(size_t wanted, size_t given);

private:
    void load_settings(Relation index);
    bool catch_up(Relation index, const Meta& meta);

    bool has_settings_ = false;
    uint64_t config_changes_ = 0;  // text_config_changes(), when they were loaded
    bool is_reconfigured_ = false;
    bool has_mixed_terms_ = false;
    types::Analysis analysis_;
    text::RowFormat format_;

    double overrun_ = 1;

    IndexHandle handle_ = std::make_shared<Relation>();
    Stamp stamp_{};
    std::vector<SegmentRef> refs_;
    std::shared_ptr<const text::Corpus> corpus_;
    std::shared_ptr<text::PendingRows> pending_;
};

}  // namespace braid::bm25
