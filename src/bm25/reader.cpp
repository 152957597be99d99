#include "bm25/reader.h"

#include <algorithm>
#include <cmath>

#include "bm25/log.h"
#include "bm25/meta.h"
#include "bm25/text_config.h"
#include "pg/index_cache.h"

namespace braid::bm25 {

std::shared_ptr<IndexReader> IndexReader::of(Relation index) {
    std::shared_ptr<IndexReader> reader = pg::cached_for<IndexReader>(index);
    if (!reader->has_settings_ ||
        (!reader->analysis_.text_config.empty() && reader->config_changes_ != text_config_changes()))
        reader->load_settings(index);
    return reader;
}

void IndexReader::load_settings(Relation index) {
    const uint64_t config_changes = text_config_changes();
    const Meta meta = read_meta(index);
    analysis_ = analysis_of(index, meta);
    is_reconfigured_ = is_reconfigured(meta, analysis_);
    format_ = meta.format;
    warn_of_changes(index, meta, analysis_);
    config_changes_ = config_changes;
    has_settings_ = true;
}

void IndexReader::note_insert(Relation index) {
    if (!is_reconfigured_ || has_mixed_terms_)
        return;
    change_meta(index, [](Meta& meta) { meta.has_mixed_terms = 1; });
    has_mixed_terms_ = true;
}

size_t IndexReader::rows_to_find(size_t wanted) const {
    return static_cast<size_t>(std::round(static_cast<double>(wanted) * overrun_));
}

void IndexReader::note_scan(size_t wanted, size_t given) {
    constexpr double kHeadroom = 1.25;
    constexpr double kMaxOverrun = 3;
    constexpr double kDecay = 0.998;
    const double overrun =
        given > wanted ? kHeadroom * static_cast<double>(given) / static_cast<double>(wanted) : 1;
    overrun_ = std::min(std::max(overrun, overrun_ * kDecay), kMaxOverrun);
}

View IndexReader::view(Relation index) {
    View stored = view_as_stored(index);
    if (!needs_reindex())
        return stored;
    throw Error(
        ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
        strformat("text search configuration of index \"%s\" has changed", RelationGetRelationName(index)))
        .with_detail(strformat("Rows were indexed with other mappings or dictionaries than %s has now.",
                               analysis_.text_config.c_str()))
        .with_hint("REINDEX it.");
}

View IndexReader::view_as_stored(Relation index) {
    *handle_ = index;
    while (true) {
        pg::LockedPage page = lock_meta(index, pg::Lock::share);
        if (corpus_ && page.as<Meta>().stamp == stamp_)
            break;
        const Meta meta = page.as<Meta>();
        page.release();
        if (catch_up(index, meta))
            break;
        check_interrupts();
    }
    return {handle_, corpus_};
}

// False if the log moved on meanwhile. After that or an error, nothing half done is kept.
bool IndexReader::catch_up(Relation index, const Meta& meta) {
    if (meta.stamp.birth != stamp_.birth) {
        refs_.clear();
        pending_.reset();
    }
    auto corpus = std::make_shared<text::Corpus>();
    for (const SegmentRef& ref : meta.segments()) {
        const auto known = std::find_if(refs_.begin(), refs_.end(),
                                        [&](const SegmentRef& old) { return old.data == ref.data; });
        const text::LiveSegment* before =
            known != refs_.end() ? &corpus_->segments[known - refs_.begin()] : nullptr;
        corpus->segments.push_back(before != nullptr && known->tombstones == ref.tombstones
                                       ? *before
                                       : open_segment(handle_, ref, meta.format, before));
    }

    std::shared_ptr<text::PendingRows> pending = std::move(pending_);
    const bool has_start = pending && meta.stamp.log_start == stamp_.log_start;
    const std::optional<std::string> records =
        read_log(index, meta, has_start ? stamp_.log_end : meta.stamp.log_start);
    if (!records)
        return false;
    if (!has_start) {
        // Its memory serves again, unless a view still shows its rows.
        const bool is_unused = pending && corpus_.use_count() == 1 && pending.use_count() == 2;
        if (is_unused) {
            corpus_.reset();
            refs_.clear();
            pending->clear();
        } else {
            pending = std::make_shared<text::PendingRows>(meta.format);
        }
    }
    pending->add_records(*records);
    corpus->pending = pending;
    corpus->pending_count = pending->count();

    refs_.assign(meta.segments().begin(), meta.segments().end());
    corpus_ = std::move(corpus);
    pending_ = std::move(pending);
    stamp_ = meta.stamp;
    has_mixed_terms_ = meta.has_mixed_terms != 0;
    return true;
}

}  // namespace braid::bm25
