#include "core/text/query.h"

#include "core/error.h"
#include "core/text/term_table.h"
#include "core/text/unicode.h"

namespace braid::text {
namespace {

// East Asian keyboards type the syntax in its full-width forms.
char32_t narrowed(char32_t code) {
    return code >= U'！' && code <= U'～' ? code - U'！' + '!' : code;
}

bool is_quote(char32_t code) {
    return std::u32string_view(U"\"“”„").find(narrowed(code)) != std::u32string_view::npos;
}

bool is_or(std::string_view word) {
    for (const char32_t letter : {U'o', U'r'}) {
        if (word.empty() || (narrowed(first_char(word).code) | 0x20) != letter)
            return false;
        word.remove_prefix(first_char(word).size);
    }
    return word.empty();
}

bool is_punctuation(char32_t code) {
    return std::u32string_view(U"*,.;:!?()[]{}<>'`‘’«»…。、「」『』").find(narrowed(code)) !=
           std::u32string_view::npos;
}

class Parser {
public:
    explicit Parser(Analyzer& analyzer) : analyzer_(analyzer) {}

    Query any_word(std::string_view text) && {
        analyzer_.analyze(text, Offsets::no, 0, [&](const Token& token) { add_token(token, true); });
        Slot matching;
        for (uint32_t term = 0; term < query_.terms.size(); ++term) {
            if (!query_.terms[term].is_minor)
                matching.terms.push_back(term);
        }
        if (matching.terms.size() < query_.terms.size())
            query_.alternatives = {{Phrase{{std::move(matching)}}}};
        return std::move(query_);
    }

    // As in websearch_to_tsquery, "or" binds less tightly than the implied "and".
    Query websearch(std::string_view text) && {
        Conjunction conjunction;
        while (!(take_while(text, is_space), text.empty())) {
            const bool is_negated =
                !take_while(text, [](char32_t code) { return narrowed(code) == '-'; }).empty();
            Phrase phrase;
            if (!text.empty() && is_quote(first_char(text).code)) {
                text.remove_prefix(first_char(text).size);
                phrase =
                    phrase_of(take_while(text, [](char32_t code) { return !is_quote(code); }), is_negated);
                text.remove_prefix(text.empty() ? 0 : first_char(text).size);
            } else {
                const std::string_view word =
                    take_while(text, [](char32_t code) { return !is_quote(code) && !is_space(code); });
                if (!is_negated && is_or(word)) {
                    finish(conjunction);
                    continue;
                }
                phrase = prefix_or_phrase_of(word, is_negated);
            }
            if (!phrase.slots.empty())
                conjunction.push_back(std::move(phrase));
        }
        finish(conjunction);
        return std::move(query_);
    }

private:
    template <class Predicate>
    static std::string_view take_while(std::string_view& text, Predicate is_wanted) {
        size_t size = 0;
        while (size < text.size()) {
            const Char next = first_char(text.substr(size));
            if (!is_wanted(next.code))
                break;
            size += next.size;
        }
        const std::string_view taken = text.substr(0, size);
        text.remove_prefix(size);
        return taken;
    }

    uint32_t add_term(std::string_view text, bool is_prefix, bool is_scored) {
        if (++term_count_ > kMaxQueryTerms)
            throw Error(kLimitExceeded,
                        strformat("a bm25 query cannot have more than %zu terms", kMaxQueryTerms));
        const uint32_t id = ids_.add(std::string(text) + (is_prefix ? '*' : ' '));
        if (id == query_.terms.size())
            query_.terms.push_back({std::string(text), is_prefix});
        query_.terms[id].repeats += is_scored ? 1 : 0;
        return id;
    }

    uint32_t add_token(const Token& token, bool is_scored) {
        const size_t known = query_.terms.size();
        const uint32_t id = add_term(token.term, false, is_scored);
        query_.terms[id].is_minor = token.role == Role::minor && (id == known || query_.terms[id].is_minor);
        return id;
    }

    Phrase phrase_of(std::string_view text, bool is_negated) {
        Phrase phrase{{}, is_negated};
        analyzer_.analyze(text, Offsets::no, 0, [&](const Token& token) {
            const uint32_t term = add_token(token, !is_negated);
            if (token.role == Role::word)
                phrase.slots.push_back({{term}, token.position});
            else if (token.role == Role::variant)
                phrase.slots.back().terms.push_back(term);
        });
        uint32_t start = UINT32_MAX;
        for (const Slot& slot : phrase.slots)
            start = std::min(start, slot.offset);
        for (Slot& slot : phrase.slots) {
            slot.offset -= start;
            for (const uint32_t term : slot.terms)
                query_.terms[term].is_placed |= phrase.slots.size() > 1;
        }
        return phrase;
    }

    // What stands before the star in "conf*" or "(conf*),"; empty if no star ends the word.
    static std::string_view starred_part(std::string_view word) {
        take_while(word, is_punctuation);
        const std::string_view part = take_while(word, [](char32_t code) { return narrowed(code) != '*'; });
        const bool has_star = !take_while(word, is_punctuation).empty();
        return has_star && word.empty() ? part : std::string_view();
    }

    // Terms are stems, so "running*" must also find "run", which does not begin with it.
    Phrase prefix_or_phrase_of(std::string_view text, bool is_negated) {
        const std::string_view word = starred_part(text);
        const std::string prefix = word.empty() ? std::string() : analyzer_.prefix_of(word);
        if (prefix.empty())
            return phrase_of(text, is_negated);
        Slot slot{{add_term(prefix, true, !is_negated)}};
        std::string stem;
        const uint32_t words = analyzer_.analyze(word, Offsets::no, 0, [&](const Token& token) {
            if (token.role == Role::word)
                stem = token.term;
        });
        if (words == 1 && !stem.empty() && !stem.starts_with(prefix) && !word.ends_with('_'))
            slot.terms.push_back(add_term(stem, false, !is_negated));
        return {{std::move(slot)}, is_negated};
    }

    void finish(Conjunction& conjunction) {
        if (!conjunction.empty())
            query_.alternatives.push_back(std::move(conjunction));
        conjunction.clear();
    }

    Analyzer& analyzer_;
    Query query_;
    TermTable ids_;
    size_t term_count_ = 0;
};

}  // namespace

bool Query::matches_without_terms() const {
    return std::any_of(alternatives.begin(), alternatives.end(), [](const Conjunction& phrases) {
        return std::all_of(phrases.begin(), phrases.end(),
                           [](const Phrase& phrase) { return phrase.is_negated; });
    });
}

Query any_of_terms(std::vector<std::string> terms) {
    Query query;
    for (std::string& term : terms)
        query.terms.push_back({.text = std::move(term), .repeats = 1});
    return query;
}

Query parse_query(std::string_view text, Syntax syntax, Analyzer& analyzer) {
    if (text.size() > kMaxQueryBytes)
        throw Error(kLimitExceeded,
                    strformat("a bm25 query cannot be longer than %zu bytes", kMaxQueryBytes));
    return syntax == Syntax::any_word ? Parser(analyzer).any_word(text) : Parser(analyzer).websearch(text);
}

}  // namespace braid::text
