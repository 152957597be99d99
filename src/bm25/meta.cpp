#include "bm25/meta.h"

#include "bm25/text_config.h"
#include "index/method.h"
#include "pg/wal.h"

extern "C" {
#include "common/pg_prng.h"
}

namespace braid::bm25 {
namespace {

template <size_t Size>
void store(char (&field)[Size], const std::string& value) {
    if (value.size() >= Size)
        throw Error(kLimitExceeded, "an option of a bm25 index is too long: " + value);
    value.copy(field, value.size());
}

template <size_t Size>
std::string stored(const char (&field)[Size]) {
    return {field, strnlen(field, Size)};
}

}  // namespace

void init_metapage(Relation index, pg::MutablePage page) {
    const types::Analysis analysis = binding_from_options(index).analysis;
    Meta meta{};
    meta.stamp.birth = pg_prng_uint64(&pg_global_prng_state);
    meta.next_generation = 1;
    meta.format = {static_cast<uint32_t>(sizeof(ItemPointerData) + index::filter_width(index)),
                   analysis.field_weights.empty() ? 0U : 1U};
    meta.stopwords = analysis.stopwords ? 1 : 0;
    store(meta.language, analysis.language);
    store(meta.text_config, analysis.text_config);
    store(meta.field_weights, analysis.field_weights);
    store(meta.analyzer_version, analysis.version());
    meta.log_blocks.fill(InvalidBlockNumber);
    page.init(kMetaPage, 0, sizeof meta);
    page.as<Meta>() = meta;
}

pg::LockedPage lock_meta(Relation index, pg::Lock lock) {
    pg::LockedPage page = pg::lock_page(index, pg::kMetaBlock, kMetaPage, lock);
    const Meta& meta = page.as<Meta>();
    if (meta.segment_count > kMaxSegments || meta.stamp.log_end - meta.stamp.log_start > kLogCapacity ||
        meta.format.width != sizeof(ItemPointerData) + index::filter_width(index))
        throw pg::corruption(index, "The metapage is not valid.");
    return page;
}

Meta read_meta(Relation index) {
    return lock_meta(index, pg::Lock::share).as<Meta>();
}

void change_meta(Relation index, FunctionRef<void(Meta&)> change) {
    const pg::LockedPage page = lock_meta(index, pg::Lock::exclusive);
    pg::PageEdit edit(index);
    change(edit.modify(page).as<Meta>());
    edit.commit();
}

uint32_t take_generation(Relation index) {
    uint32_t generation = 0;
    change_meta(index, [&](Meta& meta) {
        if (meta.next_generation == UINT32_MAX)
            throw Error(kLimitExceeded, "a bm25 index has run out of segment numbers")
                .with_hint("REINDEX it.");
        generation = meta.next_generation++;
    });
    return generation;
}

void replace_segments(Meta& meta, std::span<const SegmentRef> removed, const SegmentRef& added) {
    SegmentRef* const first = meta.segment_slots.data();
    SegmentRef* end = std::remove_if(first, first + meta.segment_count, [&](const SegmentRef& segment) {
        return std::any_of(removed.begin(), removed.end(),
                           [&](const SegmentRef& gone) { return gone.data == segment.data; });
    });
    if (added.rows > 0) {
        if (end == first + kMaxSegments)
            throw Error(kLimitExceeded,
                        strformat("a bm25 index cannot have more than %zu segments", kMaxSegments))
                .with_hint("Raise maintenance_work_mem, or partition the table.");
        SegmentRef* place =
            std::find_if(first, end, [&](const SegmentRef& segment) { return segment.bytes < added.bytes; });
        std::move_backward(place, end, end + 1);
        *place = added;
        ++end;
    }
    meta.segment_count = static_cast<uint32_t>(end - first);
    ++meta.stamp.segment_changes;
}

types::Analysis analysis_of(Relation index, const Meta& meta) {
    const std::string config = stored(meta.text_config);
    try {
        if (config.empty())
            types::check_language(stored(meta.language));
        const text::FieldWeights parsed(stored(meta.field_weights));
    } catch (const Error&) {
        throw pg::corruption(index, "The metapage's language or field weights are not valid.");
    }
    return make_analysis(
        stored(meta.language), meta.stopwords != 0,
        config.empty() ? config : built_text_config(index, config, analyzer_version_of(meta)),
        stored(meta.field_weights));
}

std::string analyzer_version_of(const Meta& meta) {
    return stored(meta.analyzer_version);
}

bool is_reconfigured(const Meta& meta, const types::Analysis& analysis) {
    return !analysis.text_config.empty() && analysis.version() != analyzer_version_of(meta);
}

void warn_of_changes(Relation index, const Meta& meta, const types::Analysis& analysis) {
    if (!analysis.text_config.empty()) {
        if (const std::string option = text_config_option(index); !option.empty())
            warn_if_unknown(index, option, stored(meta.text_config), analysis.text_config);
        return;
    }
    const std::string built_with = analyzer_version_of(meta);
    const std::string version = analysis.version();
    if (version == built_with)
        return;
    pg::call([&] {
        ereport(WARNING,
                errmsg("index \"%s\" was built with another version of its analyzer",
                       RelationGetRelationName(index)),
                errdetail("It was built with version %s; this is version %s.", built_with.c_str(),
                          version.c_str()),
                errhint("REINDEX it, or searches may miss rows."));
    });
}

}  // namespace braid::bm25
