// The built-in analyzer: normalizes a piece of text at a time, and splits it by script.
#include "core/text/analyzer.h"

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text/language.h"
#include "core/text/unicode.h"

namespace braid::text {
namespace {

constexpr size_t kPieceBytes = 1 << 16;
// NFKC spells this out, which would glue "tm" to the name before it.
constexpr std::string_view kTradeMark = "™";

constexpr std::string_view kJoiners = "-_:./@&";
// A word with more runs of letters and digits, or more bytes, is taken for a hash and is not split.
constexpr size_t kMaxRuns = 5;
constexpr size_t kMaxHexRuns = 2;
constexpr size_t kMaxSplitBytes = 20;
// With this many digits, 555-1234 is a serial number and not a range such as 1-5.
constexpr size_t kSerialDigits = 6;

constexpr uint8_t kLetter = 1;
constexpr uint8_t kDigit = 2;

// 0 for a byte that is neither, or is not ASCII.
constexpr std::array<uint8_t, 256> kAsciiClass = [] {
    std::array<uint8_t, 256> table{};
    for (int byte = 0; byte < 128; ++byte)
        table[byte] = byte >= 'a' && byte <= 'z' ? kLetter : byte >= '0' && byte <= '9' ? kDigit : 0;
    return table;
}();

bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

// Whether a folded word is like 128gb or wh1000xm4, whose runs mean something.
bool has_parts(std::string_view word) {
    if (word.size() > kMaxSplitBytes)
        return false;
    size_t runs = 1;
    for (size_t at = 1; at < word.size(); ++at)
        runs += is_digit(word[at]) != is_digit(word[at - 1]) ? 1 : 0;
    const bool is_hex = std::ranges::all_of(word, [](char byte) { return byte >= '0' && byte <= 'f'; });
    return runs > 1 && runs <= (is_hex ? kMaxHexRuns : kMaxRuns);
}

// A folded code without its joiners. Those between digits stay, since 1.5 is not 15.
std::string closed_up(std::string_view code) {
    const bool is_serial = static_cast<size_t>(std::ranges::count_if(code, is_digit)) >= kSerialDigits;
    std::string closed;
    for (size_t at = 0; at < code.size(); ++at) {
        const bool is_in_number =
            at > 0 && at + 1 < code.size() && is_digit(code[at - 1]) && is_digit(code[at + 1]);
        if (kJoiners.find(code[at]) == kJoiners.npos || (is_in_number && !(is_serial && code[at] == '-')))
            closed += code[at];
    }
    return closed;
}

bool is_cjk(CharKind kind) {
    return kind == CharKind::han || kind == CharKind::syllable;
}

// How long a code may be without its joiners, and still be indexed so. People leave hyphens out, even of a
// UUID, but other joiners only of short names such as node.js. Every identifier and path would cost 5% more.
size_t max_closed_bytes(std::string_view code) {
    if (code.find_first_of("_:./@") == code.npos)
        return 32;
    return std::ranges::any_of(code, is_digit) ? 12 : 8;
}

// Splits one normalized piece, which is followed by a zero byte. Offsets are those of the piece.
class Splitter {
public:
    Splitter(std::string_view text, Language& language, uint32_t position, TokenCallback emit)
        : text_(text), language_(language), position_(position), emit_(emit) {}

    uint32_t run() {
        expect_words();
        for (size_t at = 0; at < text_.size();) {
            const Char next = char_at(at);
            if (next.kind == CharKind::letter)
                at = split_code(at);
            else if (is_cjk(next.kind))
                at = split_cjk(at);
            else if (next.kind == CharKind::unspaced)
                at = split_by_dictionary(at);
            else
                at += next.size;
        }
        return position_;
    }

private:
    struct Word {
        size_t begin;
        size_t end;
        bool is_mixed;  // of letters and digits
    };

    uint8_t byte_at(size_t at) const { return load<uint8_t>(text_.data() + at); }

    // Looking a word up misses the cache, so all that are plain ASCII are announced first.
    void expect_words() const {
        for (size_t begin = 0, end = 0; begin < text_.size(); begin = ++end) {
            while (kAsciiClass[byte_at(end)] != 0)
                ++end;
            if (end > begin)
                language_.expect({text_.data() + begin, end - begin});
        }
    }

    Char char_at(size_t at) const {
        const uint8_t byte = byte_at(at);
        if (byte >= 0x80)
            return first_char(text_.substr(at));
        const CharKind other = byte == '-' ? CharKind::dash : CharKind::separator;
        return {byte, kAsciiClass[byte] != 0 ? CharKind::letter : other, 1};
    }

    Word word_at(size_t begin) const {
        uint8_t classes = 0;
        for (size_t at = begin;;) {
            for (; kAsciiClass[byte_at(at)] != 0; ++at)
                classes |= kAsciiClass[byte_at(at)];
            const Char next = char_at(at);
            if (next.kind != CharKind::letter)
                return {begin, at, classes == (kLetter | kDigit)};
            classes |= kLetter;
            at += next.size;
        }
    }

    // The length of what joins the word that ends here to another, as in a-b, a.b, a&b or a::b; or 0.
    size_t joiner_at(size_t at) const {
        const Char next = char_at(at);
        size_t size = 0;
        if (next.code == '_' || next.code == ':')
            size = byte_at(at + 1) == next.code ? 2 : 1;
        else if (next.kind == CharKind::dash || next.code == '.' || next.code == '/' || next.code == '@' ||
                 next.code == '&')
            size = next.size;
        return size > 0 && char_at(at + size).kind == CharKind::letter ? size : 0;
    }

    // The length of the sign that ends a name such as C++ or F#; or 0.
    size_t sign_at(size_t at) const {
        const size_t size = byte_at(at) == '#' ? 1 : byte_at(at) == '+' && byte_at(at + 1) == '+' ? 2 : 0;
        return size > 0 && byte_at(at - 1) > '9' && byte_at(at + size) < 'a' ? size : 0;
    }

    std::string_view slice(size_t begin, size_t end) const { return {text_.data() + begin, end - begin}; }

    void emit(std::string_view term, uint32_t position, Role role, size_t begin, size_t end,
              uint32_t joins = 0) {
        emit_({term, position, role, static_cast<uint32_t>(begin), static_cast<uint32_t>(end), joins});
    }

    void emit_word(const Word& word) {
        const auto [term, variant] = language_.terms_of(slice(word.begin, word.end));
        if (!term.empty())
            emit(term, position_, Role::word, word.begin, word.end);
        if (!variant.empty())
            emit(variant, position_, Role::variant, word.begin, word.end);
        ++position_;
    }

    std::string unstemmed(size_t begin, size_t end) const {
        std::string term = language_.fold(slice(begin, end));
        limit_term(term);
        return term;
    }

    // A word, or several joined into a code.
    size_t split_code(size_t begin) {
        Word word = word_at(begin);
        if (!word.is_mixed && (byte_at(word.end) == ' ' || joiner_at(word.end) + sign_at(word.end) == 0)) {
            emit_word(word);
            return byte_at(word.end) == ' ' ? word.end + 1 : word.end;
        }
        const uint32_t first_position = position_;
        code_terms_.clear();
        split_word_of_code(word);
        while (const size_t joiner = joiner_at(word.end)) {
            word = word_at(word.end + joiner);
            split_word_of_code(word);
        }
        const size_t sign = sign_at(word.end);
        const size_t end = word.end + sign;
        if (sign > 0)
            emit_in_code(unstemmed(word.begin, end), position_ - 1, Role::word, word.begin, end);
        if (word.begin == begin)
            return end;

        // A phrase asks for the parts, so that it also finds the code inside a longer one.
        const std::string whole = unstemmed(begin, end);
        emit(whole, first_position, code_terms_.empty() ? Role::word : Role::extra, begin, end);
        if (const std::string closed = closed_up(whole);
            sign == 0 && closed != whole && closed.size() <= max_closed_bytes(whole))
            emit_closed(closed, first_position, begin, end);
        return end;
    }

    // Gives the term that the code would have if it were typed without separators.
    void emit_closed(std::string_view closed, uint32_t position, size_t begin, size_t end) {
        const auto digits = static_cast<size_t>(std::ranges::count_if(closed, is_digit));
        const std::string_view term =
            digits > 0 && digits < closed.size() ? closed : language_.terms_of(closed).term;
        // A stem may equal a later part's, and a term's positions must not decrease.
        if (std::ranges::find(code_terms_, hash_bytes(term, 0)) == code_terms_.end())
            emit_in_code(term, position, Role::extra, begin, end, position_ - position);
    }

    void split_word_of_code(const Word& word) {
        const auto [begin, end, is_mixed] = word;
        if (!is_mixed) {
            const auto [term, variant] = language_.terms_of(slice(begin, end));
            emit_in_code(term, position_, Role::word, begin, end);
            emit_in_code(variant, position_++, Role::variant, begin, end);
        } else if (const std::string whole = unstemmed(begin, end); has_parts(whole)) {
            split_runs(whole, begin, end);
        } else {
            emit_in_code(whole, position_++, Role::word, begin, end);
        }
    }

    // 128gb is 128 and gb. If a run is a stop word, a phrase needs the whole, or s24 would match any 24.
    void split_runs(std::string_view whole, size_t begin, size_t end) {
        const uint32_t first_position = position_;
        const size_t first_term = code_terms_.size();
        for (size_t run = begin, at = begin + 1; at <= end; ++at) {
            if (at < end && is_digit(text_[at]) == is_digit(text_[run]))
                continue;
            emit_in_code(language_.terms_of(slice(run, at)).term, position_++, Role::part, run, at);
            run = at;
        }
        const uint32_t runs = position_ - first_position;
        const bool has_each_run = code_terms_.size() - first_term == runs;
        emit_in_code(whole, first_position, has_each_run ? Role::extra : Role::word, begin, end, runs);
    }

    // Does nothing for a stop word's empty term.
    void emit_in_code(std::string_view term, uint32_t position, Role role, size_t begin, size_t end,
                      uint32_t joins = 0) {
        if (term.empty())
            return;
        code_terms_.push_back(hash_bytes(term, 0));
        emit(term, position, role, begin, end, joins);
    }

    // Each pair of neighbours, and each Han character. One that stands alone is a word; the others are minor,
    // or 東京 would match 北京.
    size_t split_cjk(size_t begin) {
        CharKind before = CharKind::separator;
        Char here = char_at(begin);
        while (is_cjk(here.kind)) {
            const size_t end = begin + here.size;
            const Char after = char_at(end);
            if (is_cjk(after.kind))
                emit(text_.substr(begin, here.size + after.size), position_, Role::word, begin,
                     end + after.size);
            const bool is_lone_han = before != CharKind::han && after.kind != CharKind::han;
            if (!is_cjk(before) && !is_cjk(after.kind))
                emit(text_.substr(begin, here.size), position_, Role::word, begin, end);
            else if (here.kind == CharKind::han)
                emit(text_.substr(begin, here.size), position_, is_lone_han ? Role::extra : Role::minor,
                     begin, end);
            ++position_;
            before = here.kind;
            here = after;
            begin = end;
        }
        return begin;
    }

    size_t split_by_dictionary(size_t begin) {
        size_t end = begin;
        for (Char next = char_at(end); next.kind == CharKind::unspaced; next = char_at(end))
            end += next.size;
        split_unspaced(text_.substr(begin, end - begin), [&](std::string_view word) {
            std::string term(word);
            limit_term(term);
            const auto at = static_cast<size_t>(word.data() - text_.data());
            emit(term, position_++, Role::word, at, at + word.size());
        });
        return end;
    }

    std::string_view text_;
    Language& language_;

    uint32_t position_;
    TokenCallback emit_;
    std::vector<uint64_t> code_terms_;  // the hashes of the terms of the code being split
};

class BuiltInAnalyzer final : public Analyzer {
public:
    BuiltInAnalyzer(std::string_view language, std::span<const std::string> stop_words)
        : language_(language, stop_words) {}

    uint32_t analyze(std::string_view text, Offsets offsets, uint32_t position, TokenCallback emit) override {
        const bool wants_offsets = offsets == Offsets::yes;
        for (size_t start = 0; start < text.size();) {
            check_interrupts();
            std::string_view piece = text.substr(start, piece_length(text.substr(start), kPieceBytes));
            const size_t mark = piece.find(kTradeMark);
            piece = piece.substr(0, mark);

            const auto emit_with_offsets = [&](Token token) {
                const auto [first, last] = normalizer_.source_of(token.begin, token.end);
                token.begin = static_cast<uint32_t>(start + first);
                token.end = static_cast<uint32_t>(start + last);
                emit(token);
            };
            const std::string_view normal = normalizer_.normalize(piece, wants_offsets);
            position =
                Splitter(normal, language_, position, wants_offsets ? TokenCallback(emit_with_offsets) : emit)
                    .run();
            start += piece.size() + (mark == piece.npos ? 0 : kTradeMark.size());
        }
        return position;
    }

    // A prefix is one word or code, unstemmed. It may end in a joiner, as "max_" does.
    std::string prefix_of(std::string_view word) override {
        const std::string_view normal = normalizer_.normalize(word);
        if (normal.empty())
            return {};
        // One syllable begins pairs. Several need no star, since they are a phrase of pairs.
        if (const Char first = first_char(normal);
            first.kind == CharKind::syllable && first.size == normal.size())
            return std::string(normal);
        std::string prefix = language_.fold(normal);
        for (std::string_view rest = prefix; !rest.empty();) {
            const Char next = first_char(rest);
            const bool joins = rest.size() < prefix.size() && kJoiners.find(rest[0]) != kJoiners.npos;
            if (next.kind != CharKind::letter && next.kind != CharKind::unspaced && !joins)
                return {};
            rest.remove_prefix(next.size);
        }
        limit_term(prefix);
        return prefix;
    }

private:
    Language language_;
    Normalizer normalizer_;
};

}  // namespace

std::unique_ptr<Analyzer> make_analyzer(std::string_view language, std::span<const std::string> stop_words) {
    return std::make_unique<BuiltInAnalyzer>(language, stop_words);
}

size_t piece_length(std::string_view text, size_t target) {
    if (text.size() <= target)
        return text.size();
    const std::string_view near = text.substr(target / 2, target / 2);
    for (const std::string_view gap : {" ", "\n", "\t", "。"}) {
        if (const size_t at = near.rfind(gap); at != near.npos)
            return target / 2 + at;
    }
    size_t length = target;
    while (length > target - 3 && (text[length] & 0xC0) == 0x80)
        --length;
    return length;
}

}  // namespace braid::text
