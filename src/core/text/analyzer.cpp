// The built-in analyzer: normalizes a piece of text at a time, and splits it by script.
#include "core/text/analyzer.h"

#include <array>

#include "core/error.h"
#include "core/text/language.h"
#include "core/text/unicode.h"

namespace braid::text {
namespace {

constexpr size_t kPieceBytes = 1 << 16;
// NFKC spells this out, which would glue "tm" to the name before it.
constexpr std::string_view kTradeMark = "™";

constexpr std::array<bool, 256> kIsAsciiLetter = [] {
    std::array<bool, 256> table{};
    for (int byte = 0; byte < 128; ++byte)
        table[byte] = (byte >= 'a' && byte <= 'z') || (byte >= '0' && byte <= '9');
    return table;
}();

bool is_cjk(CharKind kind) {
    return kind == CharKind::han || kind == CharKind::syllable;
}

// Splits one normalized piece, which is followed by a zero byte.
class Splitter {
public:
    using Emit = FunctionRef<void(std::string_view term, uint32_t position, Role, size_t begin, size_t end)>;

    Splitter(std::string_view text, Language& language, uint32_t position, Emit emit)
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
    uint8_t byte_at(size_t at) const { return load<uint8_t>(text_.data() + at); }

    // Looking a word up misses the cache, so all that are plain ASCII are announced first.
    void expect_words() const {
        for (size_t begin = 0, end = 0; begin < text_.size(); begin = ++end) {
            while (kIsAsciiLetter[byte_at(end)])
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
        return {byte, kIsAsciiLetter[byte] ? CharKind::letter : other, 1};
    }

    size_t end_of_word(size_t at) const {
        while (true) {
            while (kIsAsciiLetter[byte_at(at)])
                ++at;
            const Char next = char_at(at);
            if (next.kind != CharKind::letter)
                return at;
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

    // Returns false for a stop word.
    bool emit_word(size_t begin, size_t end) {
        const auto [term, variant] = language_.terms_of({text_.data() + begin, end - begin});
        if (!term.empty())
            emit_(term, position_, Role::word, begin, end);
        if (!variant.empty())
            emit_(variant, position_, Role::variant, begin, end);
        ++position_;
        return !term.empty();
    }

    // A word, or several joined into a code.
    size_t split_code(size_t begin) {
        const uint32_t first_position = position_;
        size_t part = begin;
        size_t end = end_of_word(begin);
        bool has_terms = emit_word(begin, end);
        if (byte_at(end) == ' ')
            return end + 1;
        while (const size_t joiner = joiner_at(end)) {
            part = end + joiner;
            end = end_of_word(part);
            has_terms |= emit_word(part, end);
        }
        if (const size_t sign = sign_at(end)) {
            end += sign;
            emit_unstemmed(part, end, position_ - 1, Role::word);
            has_terms = true;
        }
        // A phrase asks for the parts, so that it also finds the code inside a longer one.
        if (part != begin)
            emit_unstemmed(begin, end, first_position, has_terms ? Role::extra : Role::word);
        return end;
    }

    void emit_unstemmed(size_t begin, size_t end, uint32_t position, Role role) {
        std::string term = language_.fold(text_.substr(begin, end - begin));
        limit_term(term);
        emit_(term, position, role, begin, end);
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
                emit_(text_.substr(begin, here.size + after.size), position_, Role::word, begin,
                      end + after.size);
            const bool is_lone_han = before != CharKind::han && after.kind != CharKind::han;
            if (!is_cjk(before) && !is_cjk(after.kind))
                emit_(text_.substr(begin, here.size), position_, Role::word, begin, end);
            else if (here.kind == CharKind::han)
                emit_(text_.substr(begin, here.size), position_, is_lone_han ? Role::extra : Role::minor,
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
            emit_(term, position_++, Role::word, at, at + word.size());
        });
        return end;
    }

    std::string_view text_;
    Language& language_;

    uint32_t position_;
    Emit emit_;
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

            const auto emit_token = [&](std::string_view term, uint32_t at, Role role, size_t begin,
                                        size_t end) {
                Token token{term, at, role, 0, 0};
                if (wants_offsets) [[unlikely]] {
                    const auto [first, last] = normalizer_.source_of(begin, end);
                    token.begin = static_cast<uint32_t>(start + first);
                    token.end = static_cast<uint32_t>(start + last);
                }
                emit(token);
            };
            const std::string_view normal = normalizer_.normalize(piece, wants_offsets);
            position = Splitter(normal, language_, position, emit_token).run();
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
            const bool joins =
                rest.size() < prefix.size() && std::string_view("-_:./@").find(rest[0]) != rest.npos;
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
