#include "core/text/query.h"

#include "core/error.h"
#include "core/text/term_table.h"
#include "core/text/unicode.h"

namespace braid::text {
namespace {

// Limits on the ways to spell a query's codes, and on the size of them all.
constexpr size_t kMaxSpellings = 64;
constexpr size_t kMaxSpeltBytes = 1 << 17;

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

bool has_digit(std::string_view term) {
    return term.find_first_of("0123456789") != term.npos;
}

class Parser {
public:
    explicit Parser(Analyzer& analyzer) : analyzer_(analyzer) {}

    // The parts of sku123 match only together, or it would find every sku.
    Query any_word(std::string_view text) && {
        std::vector<std::string> parts;
        analyzer_.analyze(text, Offsets::no, 0, [&](const Token& token) {
            if (token.role == Role::part) {
                parts.emplace_back(token.term);
                return;
            }
            add_term_of(token.term, token.role, true);
            if (!parts.empty() && parts.size() == token.joins) {
                Phrase phrase;
                for (uint32_t offset = 0; offset < parts.size(); ++offset)
                    phrase.slots.push_back({{add_term_of(parts[offset], Role::minor, true)}, offset});
                query_.alternatives.push_back({placed(std::move(phrase))});
            }
            parts.clear();
        });
        Slot matching;
        for (uint32_t term = 0; term < query_.terms.size(); ++term) {
            if (!query_.terms[term].is_minor)
                matching.terms.push_back(term);
        }
        if (matching.terms.size() < query_.terms.size())
            query_.alternatives.push_back({Phrase{{std::move(matching)}}});
        else
            query_.alternatives.clear();
        return std::move(query_);
    }

    // As in websearch_to_tsquery, "or" binds less tightly than the implied "and".
    Query websearch(std::string_view text) && {
        const size_t max_spellings = std::min(kMaxSpellings, kMaxSpeltBytes / (text.size() + 1));
        while (!(take_while(text, is_space), text.empty())) {
            const bool is_negated =
                !take_while(text, [](char32_t code) { return narrowed(code) == '-'; }).empty();
            Spellings spellings;
            if (!text.empty() && is_quote(first_char(text).code)) {
                text.remove_prefix(first_char(text).size);
                spellings =
                    phrase_of(take_while(text, [](char32_t code) { return !is_quote(code); }), is_negated);
                text.remove_prefix(text.empty() ? 0 : first_char(text).size);
            } else {
                const std::string_view word =
                    take_while(text, [](char32_t code) { return !is_quote(code) && !is_space(code); });
                if (!is_negated && is_or(word)) {
                    finish();
                    continue;
                }
                spellings = prefix_or_phrase_of(word, is_negated);
            }
            require(spellings, max_spellings);
        }
        finish();
        return std::move(query_);
    }

private:
    // A phrase as it was typed, and with its codes closed up, as wi-fi is in wifi. Either may have no slots.
    struct Spellings {
        Phrase typed;
        Phrase closed;
    };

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

    uint32_t add_term_of(std::string_view text, Role role, bool is_scored) {
        const size_t known = query_.terms.size();
        const uint32_t id = add_term(text, false, is_scored);
        query_.terms[id].is_minor = role == Role::minor && (id == known || query_.terms[id].is_minor);
        return id;
    }

    // Counts offsets from the first slot, and asks for the positions that are needed.
    Phrase placed(Phrase phrase) {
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

    Spellings phrase_of(std::string_view text, bool is_negated) {
        std::vector<Slot> typed;
        std::vector<Slot> closed;
        uint32_t saved = 0;  // how many positions fewer `closed` takes
        Slot first_code;
        uint32_t first_code_words = 0;
        const uint32_t words = analyzer_.analyze(text, Offsets::no, 0, [&](const Token& token) {
            const uint32_t term = add_term_of(token.term, token.role, !is_negated);
            if (token.role == Role::word || token.role == Role::part) {
                typed.push_back({{term}, token.position});
                closed.push_back({{term}, token.position - saved});
            } else if (token.role == Role::variant) {
                typed.back().terms.push_back(term);
                closed.back().terms.push_back(term);
            }
            if (token.joins > 0 && token.position == 0) {
                first_code = {{term}};
                first_code_words = token.joins;
            }
            // With digits, a code takes as many positions however it is spelt.
            if (token.joins > 0 && !has_digit(token.term)) {
                while (!closed.empty() && closed.back().offset >= token.position - saved)
                    closed.pop_back();
                closed.push_back({{term}, token.position - saved});
                saved += token.joins - 1;
            }
        });
        if (words > 0 && first_code_words == words)
            closed = {first_code};
        else if (saved == 0)
            closed.clear();
        return {placed({std::move(typed), is_negated}), placed({std::move(closed), is_negated})};
    }

    // What stands before the star in "conf*" or "(conf*),"; empty if no star ends the word.
    static std::string_view starred_part(std::string_view word) {
        take_while(word, is_punctuation);
        const std::string_view part = take_while(word, [](char32_t code) { return narrowed(code) != '*'; });
        const bool has_star = !take_while(word, is_punctuation).empty();
        return has_star && word.empty() ? part : std::string_view();
    }

    // Terms are stems, so "running*" must also find "run", which does not begin with it.
    Spellings prefix_or_phrase_of(std::string_view text, bool is_negated) {
        const std::string_view word = starred_part(text);
        const std::string prefix = word.empty() ? std::string() : analyzer_.prefix_of(word);
        if (prefix.empty())
            return phrase_of(text, is_negated);
        Slot slot{{add_term(prefix, true, !is_negated)}};
        std::string stem;
        std::string closed;
        uint32_t closed_words = 0;
        const uint32_t words = analyzer_.analyze(word, Offsets::no, 0, [&](const Token& token) {
            if (token.role == Role::word)
                stem = token.term;
            if (token.joins > 0) {
                closed = token.term;
                closed_words = token.joins;
            }
        });
        if (words == 1 && !stem.empty() && !stem.starts_with(prefix) && !word.ends_with('_'))
            slot.terms.push_back(add_term(stem, false, !is_negated));
        // "xj-44*" also finds xj4400, but "max_w*" must not find maxwell.
        if (closed_words == words && has_digit(closed) && closed != prefix && closed.back() == prefix.back())
            slot.terms.push_back(add_term(closed, true, !is_negated));
        return {{{std::move(slot)}, is_negated}, {}};
    }

    // A second spelling doubles the open conjunctions, so a query with very many takes the rest as typed.
    void require(const Spellings& spellings, size_t max_spellings) {
        const auto& [typed, closed] = spellings;
        if (typed.slots.empty())
            return;
        if (open_.empty())
            open_.emplace_back();
        const size_t count = open_.size();
        const bool has_two = !closed.slots.empty();
        const bool forks = has_two && !typed.is_negated && 2 * count <= max_spellings;
        for (size_t i = 0; i < count; ++i) {
            if (forks) {
                open_.push_back(open_[i]);
                open_.back().push_back(closed);
            } else if (has_two && typed.is_negated) {
                open_[i].push_back(closed);
            }
            open_[i].push_back(typed);
        }
    }

    void finish() {
        std::ranges::move(open_, std::back_inserter(query_.alternatives));
        open_.clear();
    }

    Analyzer& analyzer_;
    Query query_;
    std::vector<Conjunction> open_;  // the ways to satisfy the words since the last "or"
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
