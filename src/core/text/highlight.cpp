#include "core/text/highlight.h"

#include "core/error.h"
#include "core/text/document.h"

namespace braid::text {
namespace {

constexpr size_t kMaxResultBytes = (size_t{1} << 30) - 16;

struct Place {
    uint32_t position;
    uint32_t begin;
    uint32_t end;
};

struct Mark : Place {
    uint32_t term;
};

// Keeps the marks that belong to a wanted word, or to an occurrence of a wanted phrase.
void drop_stray_marks(std::vector<Mark>& marks, const Query& query, RowTerms& row, uint32_t positions) {
    std::vector<bool> is_wanted_anywhere(query.terms.size(), query.alternatives.empty());
    std::vector<bool> is_in_phrase(positions);
    PhraseFinder finder;
    for (const Conjunction& phrases : query.alternatives) {
        for (const Phrase& phrase : phrases) {
            check_interrupts();
            if (phrase.is_negated)
                continue;
            const auto starts =
                phrase.slots.size() > 1 ? finder.starts(phrase, row) : std::span<const uint32_t>();
            for (const Slot& slot : phrase.slots) {
                check_interrupts();
                for (const uint32_t term : slot.terms)
                    is_wanted_anywhere[term] = is_wanted_anywhere[term] || phrase.slots.size() == 1;
                for (const uint32_t start : starts)
                    is_in_phrase[start + slot.offset] = true;
            }
        }
    }

    std::erase_if(marks, [&](const Mark& mark) {
        // A scored term that no phrase places is a whole code, which is worth marking wherever it is.
        const QueryTerm& term = query.terms[mark.term];
        return !is_wanted_anywhere[mark.term] && (term.is_placed || term.is_minor || term.repeats == 0) &&
               !(term.is_placed && is_in_phrase[mark.position]);
    });
}

// The first position of the `width` that hold the most distinct terms, and then the most marks.
uint32_t best_start(std::span<const Mark> marks, size_t term_count, uint32_t width, uint32_t positions) {
    std::vector<uint32_t> counts(term_count);
    std::pair<size_t, size_t> best{0, 0};
    size_t distinct = 0;
    uint32_t start = 0;
    for (size_t first = 0, last = 0; last < marks.size(); ++last) {
        distinct += counts[marks[last].term]++ == 0 ? 1 : 0;
        for (; marks[last].position - marks[first].position >= width; ++first)
            distinct -= --counts[marks[first].term] == 0 ? 1 : 0;
        if (const std::pair found(distinct, last - first + 1); found > best) {
            best = found;
            const uint32_t spare = width - 1 - (marks[last].position - marks[first].position);
            start = marks[first].position - std::min(marks[first].position, spare / 2);
        }
    }
    return std::min(start, positions - width);
}

void append_text(std::string& out, std::string_view text, bool escapes_html) {
    static constexpr std::string_view kSpecial = "&<>\"'";
    static constexpr std::string_view kEscaped[] = {"&amp;", "&lt;", "&gt;", "&quot;", "&#39;"};
    for (const char byte : text) {
        if (const size_t special = escapes_html ? kSpecial.find(byte) : text.npos; special != text.npos)
            out += kEscaped[special];
        else
            out += byte;
        if (out.size() > kMaxResultBytes)
            throw Error(kLimitExceeded, "a highlighted text cannot be longer than 1 GB");
    }
}

}  // namespace

std::string highlight(std::string_view text, const Query& query, Analyzer& analyzer,
                      const HighlightStyle& style) {
    const QueryTerms terms(query);
    RowTerms row(query);
    std::vector<Place> words;
    std::vector<Mark> marks;
    const uint32_t positions = analyzer.analyze(text, Offsets::yes, 0, [&](const Token& token) {
        const Place place{token.position, token.begin, token.end};
        const bool is_word = token.role == Role::word || token.role == Role::part;
        if (is_word && (words.empty() || words.back().position < token.position))
            words.push_back(place);
        // A snippet does not start or end inside a code.
        for (size_t i = words.size(); token.joins > 0 && i > 0 && words[i - 1].position >= token.position;
             --i)
            words[i - 1] = {words[i - 1].position, token.begin, token.end};
        terms.find(token.term, [&](uint32_t term) {
            row.add(term, token.position, 1);
            marks.push_back({place, term});
        });
    });
    drop_stray_marks(marks, query, row, positions);
    std::stable_sort(marks.begin(), marks.end(),
                     [](const Mark& a, const Mark& b) { return a.position < b.position; });

    size_t begin = 0;
    size_t end = text.size();
    if (style.max_words > 0 && positions > style.max_words) {
        const uint32_t start = best_start(marks, query.terms.size(), style.max_words, positions);
        const auto word_from = [&](uint32_t position) {
            return std::partition_point(words.begin(), words.end(),
                                        [&](const Place& word) { return word.position < position; });
        };
        const auto first = word_from(start);
        const auto last = word_from(start + style.max_words);
        if (start > 0 && first != last)
            begin = first->begin;
        if (start + style.max_words < positions)
            end = first != last ? (last - 1)->end : begin;
    }

    std::string out = begin > 0 ? "..." : "";
    size_t at = begin;
    for (size_t i = 0; i < marks.size();) {
        const size_t from = std::clamp<size_t>(marks[i].begin, at, end);
        size_t to = marks[i].end;
        for (++i; i < marks.size() && marks[i].begin <= to; ++i)
            to = std::max<size_t>(to, marks[i].end);
        to = std::min(to, end);
        if (from >= to)
            continue;
        append_text(out, text.substr(at, from - at), style.escapes_html);
        out += style.start_tag;
        append_text(out, text.substr(from, to - from), style.escapes_html);
        out += style.end_tag;
        at = to;
    }
    append_text(out, text.substr(at, end - at), style.escapes_html);
    return end < text.size() ? out + "..." : out;
}

}  // namespace braid::text
