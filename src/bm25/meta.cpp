#include "bm25/meta.h"

#include "bm25/text_config.h"
#include "index/method.h"
#include "pg/wal.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/pg_type.h"
#include "common/pg_prng.h"
}

namespace braid::bm25 {
namespace {

struct Options {
    int32 varlena_header;
    // Offsets of strings, or 0.
    int language;
    int text_config;
    int field_weights;
    bool stopwords;
    double k1;
    double b;

    const char* string_at(int offset) const {
        return offset != 0 ? reinterpret_cast<const char*>(this) + offset : "";
    }
};

void validate_language(const char* value) {
    if (value != nullptr)
        pg::fence([&] { types::check_language(value); });
}

void validate_weights(const char* value) {
    if (value != nullptr)
        pg::fence([&] { const text::FieldWeights parsed(value); });
}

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

types::Analysis make_analysis(const std::string& language, bool stopwords, const std::string& text_config,
                              const std::string& field_weights) {
    types::Analysis analysis;
    analysis.field_weights = text::FieldWeights(field_weights).to_string();
    analysis.text_config = text_config;
    if (text_config.empty()) {
        analysis.language = language.empty() ? analysis.language : language;
        analysis.stopwords = stopwords;
    }
    return analysis;
}

}  // namespace

void define_options(local_relopts* options) {
    init_local_reloptions(options, sizeof(Options));
    add_local_string_reloption(options, "language", "Snowball language, or none", nullptr, validate_language,
                               nullptr, offsetof(Options, language));
    add_local_bool_reloption(options, "stopwords", "Drop the language's stop words", true,
                             offsetof(Options, stopwords));
    add_local_string_reloption(options, "text_config", "Text search configuration to use instead", nullptr,
                               nullptr, nullptr, offsetof(Options, text_config));
    add_local_string_reloption(options, "field_weights", "Weight of each element of a text[]", nullptr,
                               validate_weights, nullptr, offsetof(Options, field_weights));
    add_local_real_reloption(options, "k1", "How slowly repeats of a term stop counting", types::kDefaultK1,
                             0, types::kMaxK1, offsetof(Options, k1));
    add_local_real_reloption(options, "b", "How much a text's length counts", types::kDefaultB, 0, 1,
                             offsetof(Options, b));
}

types::Bm25Query::Binding binding_from_options(Relation index) {
    const auto& options = index::options_of<Options>(index);
    if (options.text_config != 0 && (options.language != 0 || !options.stopwords))
        throw Error(kInvalidParameter,
                    R"(option "text_config" cannot be used with "language" or "stopwords")");
    if (options.field_weights != 0 && !is_on_array(index))
        throw Error(kInvalidParameter, "option \"field_weights\" needs an index on text[]")
            .with_hint("Index an expression such as (ARRAY[title, body]).");
    const std::string config = options.string_at(options.text_config);
    types::Bm25Query::Binding binding{
        make_analysis(options.string_at(options.language), options.stopwords,
                      config.empty() ? config : resolve_text_config(index, config),
                      options.string_at(options.field_weights))};
    apply_tuning(index, binding);
    return binding;
}

void apply_tuning(Relation index, types::Bm25Query::Binding& binding) {
    const auto& options = index::options_of<Options>(index);
    binding.k1 = options.k1;
    binding.b = options.b;
}

bool is_on_array(Relation index) {
    return index->rd_opcintype[0] == TEXTARRAYOID;
}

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
        if (const auto& options = index::options_of<Options>(index); options.text_config != 0)
            warn_if_unknown(index, options.string_at(options.text_config), stored(meta.text_config),
                            analysis.text_config);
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
