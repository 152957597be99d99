#include "bm25/options.h"

#include "bm25/text_config.h"
#include "index/method.h"

extern "C" {
#include "access/reloptions.h"
#include "catalog/pg_type.h"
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

std::string text_config_option(Relation index) {
    const auto& options = index::options_of<Options>(index);
    return options.string_at(options.text_config);
}

types::Bm25Query::Binding binding_from_options(Relation index) {
    const auto& options = index::options_of<Options>(index);
    if (options.text_config != 0 && (options.language != 0 || !options.stopwords))
        throw Error(kInvalidParameter,
                    R"(option "text_config" cannot be used with "language" or "stopwords")");
    if (options.field_weights != 0 && !is_on_array(index))
        throw Error(kInvalidParameter, "option \"field_weights\" needs an index on text[]")
            .with_hint("Index an expression such as (ARRAY[title, body]).");
    const std::string config = text_config_option(index);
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

}  // namespace braid::bm25
