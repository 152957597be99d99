#include "types/text/analysis.h"

#include <algorithm>
#include <map>

#include "core/text/unicode.h"
#include "pg/catalog.h"
#include "pg/memory.h"
#include "types/text/datum.h"

extern "C" {
#include "catalog/pg_namespace.h"
#include "catalog/pg_ts_config.h"
#include "catalog/pg_ts_dict.h"
#include "catalog/pg_ts_parser.h"
#include "catalog/pg_ts_template.h"
#include "storage/fd.h"
#include "tsearch/ts_cache.h"
#include "tsearch/ts_utils.h"
#include "utils/builtins.h"
#include "utils/guc.h"
}

namespace braid::types {
namespace {

// The server's list, which is in UTF-8. Some languages have none.
std::vector<std::string> read_stop_words(const std::string& language) {
    const char* path =
        pg::call(get_tsearch_config_filename, language == "porter" ? "english" : language.c_str(), "stop");
    FILE* file = pg::call(AllocateFile, path, "r");
    if (file == nullptr && errno != ENOENT)
        throw Error(ERRCODE_IO_ERROR,
                    strformat("could not open stop-word file \"%s\": %s", path, strerror(errno)));
    std::vector<std::string> words;
    if (file == nullptr)
        return words;
    for (char word[256]; std::fscanf(file, "%255s%*[^\n]", word) == 1;)
        words.emplace_back(word);
    pg::call(FreeFile, file);
    return words;
}

Error no_config_error(const std::string& name) {
    return Error(ERRCODE_UNDEFINED_OBJECT, "text search configuration \"" + name + "\" does not exist")
        .with_hint("A text_config without a schema is looked for in pg_catalog and in the table's schema.");
}

// A column of type name or text from a cached catalog; empty if it is NULL.
std::string_view catalog_string(SysCacheIdentifier cache, Oid object, AttrNumber column, PGFunction output) {
    return pg::call([&] {
        bool is_null = false;
        const Datum value = SysCacheGetAttr(cache, pg::catalog_tuple(cache, object), column, &is_null);
        return is_null ? "" : DatumGetCString(DirectFunctionCall1(output, value));
    });
}

// Covers the parser, the mappings and the dictionaries' templates and options. It takes names, as OIDs do not
// outlast pg_upgrade, but no configuration's, dictionary's or schema's, which can change without harm.
uint64_t digest_of_config(const std::string& name) {
    const Oid id = find_text_config(name);
    if (!OidIsValid(id))
        throw no_config_error(name);
    const TSConfigCacheEntry& config = *pg::call(lookup_ts_config_cache, id);
    std::string definition(catalog_string(TSPARSEROID, config.prsId, Anum_pg_ts_parser_prsname, nameout));
    for (int token_type = 0; token_type < config.lenmap; ++token_type) {
        const ListDictionary& mapping = config.map[token_type];
        for (const Oid dictionary : std::span(mapping.dictIds, mapping.len)) {
            const Oid kind = pg::call([&] {
                return GetSysCacheOid1(TSDICTOID, Anum_pg_ts_dict_dicttemplate, ObjectIdGetDatum(dictionary));
            });
            definition.append(strformat("\n%d ", token_type))
                .append(catalog_string(TSTEMPLATEOID, kind, Anum_pg_ts_template_tmplname, nameout))
                .append(" ")
                .append(catalog_string(TSDICTOID, dictionary, Anum_pg_ts_dict_dictinitoption, textout));
        }
    }
    return text::hash_bytes(definition, 0);
}

// The parser's notice about an overlong word would tell of a row that a policy hides.
class WithoutNotices {
public:
    WithoutNotices() : level_(std::exchange(client_min_messages, ERROR)) {}
    WithoutNotices(const WithoutNotices&) = delete;
    WithoutNotices& operator=(const WithoutNotices&) = delete;
    ~WithoutNotices() { client_min_messages = level_; }

private:
    int level_;
};

// The lexemes of a text search configuration, without the limits of a tsvector.
class ConfigAnalyzer final : public text::Analyzer {
public:
    explicit ConfigAnalyzer(std::string name) : name_(std::move(name)) {}

    uint32_t analyze(std::string_view text, text::Offsets offsets, uint32_t position,
                     text::TokenCallback emit) override {
        pg::ScratchContext memory;
        const pg::InContext in_scratch(memory.get());
        const Oid config = find_text_config(name_);
        if (!OidIsValid(config))
            throw no_config_error(name_);
        for (size_t start = 0; start < text.size(); memory.reset()) {
            check_interrupts();
            std::string_view piece = text.substr(start, text::piece_length(text.substr(start), kPieceBytes));
            // The parser tells no offsets, so marks are placed by giving it a word at a time.
            if (offsets == text::Offsets::yes)
                piece = piece.substr(0, piece.find_first_of(" \t\r\n", 1));
            const size_t first = std::min(piece.find_first_not_of(kPunctuation), piece.size());
            const size_t last = std::max(first, piece.find_last_not_of(kPunctuation) + 1);
            const text::Token place{
                {}, position, {}, static_cast<uint32_t>(start + first), static_cast<uint32_t>(start + last)};
            position += emit_lexemes(config, piece, place, emit);
            start += piece.size();
        }
        return position;
    }

    // As in a tsquery, the prefix is the word's lexeme.
    std::string prefix_of(std::string_view word) override {
        std::string prefix;
        analyze(word, text::Offsets::no, 0, [&](const text::Token& token) {
            if (prefix.empty())
                prefix = token.term;
        });
        return prefix;
    }

private:
    // The parser numbers no more than 16,383 positions.
    static constexpr size_t kPieceBytes = 16000;
    static constexpr std::string_view kPunctuation = " \t\r\n.,;:!?()[]{}\"'";

    // Returns how many positions the piece has.
    static uint32_t emit_lexemes(Oid config, std::string_view piece, text::Token token,
                                 text::TokenCallback emit) {
        std::string buffer;
        const std::string input(from_utf8(piece, buffer));
        ParsedText parsed{};
        {
            const WithoutNotices quiet;
            pg::call([&] {
                parsed.lenwords = 64;
                parsed.words = static_cast<ParsedWord*>(palloc(sizeof(ParsedWord) * parsed.lenwords));
                parsetext(config, &parsed, const_cast<char*>(input.c_str()), static_cast<int>(input.size()));
            });
        }
        const uint32_t first_position = token.position;
        std::vector<std::string> here;
        for (const ParsedWord& word : std::span(parsed.words, parsed.curwords)) {
            if (const uint32_t position = first_position + word.pos.pos - 1; position != token.position) {
                token.position = position;
                here.clear();
            }
            std::string term(to_utf8({word.word, word.len}, buffer));
            text::limit_term(term);
            if (term.empty() || std::find(here.begin(), here.end(), term) != here.end())
                continue;
            token.role = here.empty() ? text::Role::word : text::Role::variant;
            token.term = here.emplace_back(std::move(term));
            emit(token);
        }
        return parsed.pos;
    }

    std::string name_;
};

}  // namespace

std::shared_ptr<text::Analyzer> Analysis::analyzer() const {
    if (!text_config.empty())
        return std::make_shared<ConfigAnalyzer>(text_config);
    static std::map<std::pair<std::string, bool>, std::shared_ptr<text::Analyzer>> analyzers;
    if (const auto known = analyzers.find({language, stopwords}); known != analyzers.end())
        return known->second;
    check_language(language);
    std::shared_ptr<text::Analyzer> made =
        text::make_analyzer(language, stopwords ? read_stop_words(language) : std::vector<std::string>());
    return analyzers[{language, stopwords}] = std::move(made);
}

std::string Analysis::version() const {
    if (!text_config.empty())
        return strformat("%u, configuration %08x", text::kAnalyzerVersion,
                         static_cast<uint32_t>(digest_of_config(text_config)));
    uint64_t digest = 0;
    for (const std::string& word : stopwords ? read_stop_words(language) : std::vector<std::string>())
        digest = text::hash_bytes(word, digest);
    // Snowball tells no version, but its releases have differed on words like these.
    constexpr std::string_view kProbe =
        "added evening university organization emergency pasted biologist "
        "informacion haendel studentinnen lichamelijk mauvaise divano";
    analyzer()->analyze(kProbe, text::Offsets::no, 0,
                        [&](const text::Token& token) { digest = text::hash_bytes(token.term, digest); });
    return strformat("%u, Unicode %s, words %08x", text::kAnalyzerVersion, text::unicode_version().c_str(),
                     static_cast<uint32_t>(digest));
}

void check_language(std::string_view language) {
    std::string names;
    for (const std::string_view name : text::languages()) {
        if (name == language)
            return;
        names.append(names.empty() ? "" : ", ").append(name);
    }
    throw Error(kInvalidParameter, "invalid value for option \"language\": \"" + std::string(language) + '"')
        .with_detail("The languages are " + names + '.')
        .with_hint("Chinese, Japanese, Korean and Thai are analyzed under every language.");
}

Oid find_text_config(const std::string& name, std::span<const Oid> schemas) {
    return pg::call([&] {
        const pg::GivenName given = pg::GivenName::parse(name);
        if (given.name == nullptr)
            return InvalidOid;
        const auto find_in = [&](Oid schema) {
            return GetSysCacheOid2(TSCONFIGNAMENSP, Anum_pg_ts_config_oid, CStringGetDatum(given.name),
                                   ObjectIdGetDatum(schema));
        };
        if (given.schema)
            return find_in(*given.schema);
        Oid config = find_in(PG_CATALOG_NAMESPACE);
        for (size_t i = 0; i < schemas.size() && !OidIsValid(config); ++i)
            config = find_in(schemas[i]);
        return config;
    });
}

std::string qualified_text_config(Oid config, const std::string& name) {
    if (!OidIsValid(config))
        throw no_config_error(name);
    return pg::call([&] {
        const auto& row = pg::catalog_row<FormData_pg_ts_config>(TSCONFIGOID, config);
        return pg::qualified_name(row.cfgnamespace, NameStr(row.cfgname));
    });
}

}  // namespace braid::types
