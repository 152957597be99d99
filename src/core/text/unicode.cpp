#include "core/text/unicode.h"

#include <unicode/brkiter.h>
#include <unicode/bytestream.h>
#include <unicode/edits.h>
#include <unicode/normalizer2.h>
#include <unicode/uchar.h>
#include <unicode/uscript.h>
#include <unicode/utext.h>
#include <unicode/utf8.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "core/text/bytes.h"

namespace braid::text {
namespace {

void check(UErrorCode status) {
    if (U_FAILURE(status))
        throw Error(kInternalError, strformat("ICU failed: %s", u_errorName(status)));
}

const icu::Normalizer2& folding() {
    UErrorCode status = U_ZERO_ERROR;
    const icu::Normalizer2* instance = icu::Normalizer2::getNFKCCasefoldInstance(status);
    check(status);
    return *instance;
}

CharKind kind_of(UChar32 code) {
    constexpr UChar32 kMinusSign = 0x2212;
    constexpr UChar32 kLongVowelMark = 0x30FC;
    if (code == '-' || (code >= 0x2010 && code <= 0x2013) || code == kMinusSign)
        return CharKind::dash;
    if (code < 0 || (U_GET_GC_MASK(code) & (U_GC_L_MASK | U_GC_N_MASK | U_GC_M_MASK)) == 0)
        return CharKind::separator;
    UErrorCode status = U_ZERO_ERROR;
    const UScriptCode script = uscript_getScript(code, &status);
    if (script == USCRIPT_HAN)
        return CharKind::han;
    if (script == USCRIPT_HIRAGANA || script == USCRIPT_KATAKANA || script == USCRIPT_HANGUL ||
        script == USCRIPT_BOPOMOFO || code == kLongVowelMark)
        return CharKind::syllable;
    if (u_getIntPropertyValue(code, UCHAR_LINE_BREAK) == U_LB_COMPLEX_CONTEXT)
        return CharKind::unspaced;
    return CharKind::letter;
}

// Marks that readers may leave out: Latin, Greek and Cyrillic accents, Hebrew points and Arabic vowels.
// Those of Indic scripts are letters in all but name.
bool is_optional_mark(char32_t code) {
    constexpr char32_t kTatweel = 0x640;
    return (code >= 0x300 && code <= 0x36F) || (code >= 0x591 && code <= 0x5C7) ||
           (code >= 0x64B && code <= 0x65F) || code == 0x670 || code == kTatweel;
}

// Letters that Unicode does not decompose.
std::string_view plain_spelling(char32_t code) {
    static constexpr std::array<std::pair<char32_t, std::string_view>, 9> kSpellings{{{U'æ', "ae"},
                                                                                      {U'œ', "oe"},
                                                                                      {U'ø', "o"},
                                                                                      {U'ł', "l"},
                                                                                      {U'đ', "d"},
                                                                                      {U'ð', "d"},
                                                                                      {U'þ', "th"},
                                                                                      {U'ħ', "h"},
                                                                                      {U'ı', "i"}}};
    for (const auto& [letter, spelling] : kSpellings) {
        if (letter == code)
            return spelling;
    }
    return {};
}

}  // namespace

Char first_char(std::string_view text) {
    int32_t size = 0;
    UChar32 code = 0;
    // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro
    U8_NEXT(reinterpret_cast<const uint8_t*>(text.data()), size,
            static_cast<int32_t>(std::min<size_t>(text.size(), U8_MAX_LENGTH)), code);
    // The modifier apostrophe counts as a letter, but is typed where "'" is meant.
    const CharKind kind = code == U'ʼ' ? CharKind::separator : kind_of(code);
    return {static_cast<char32_t>(code), kind, static_cast<uint8_t>(size)};
}

bool is_space(char32_t code) {
    return u_isUWhiteSpace(static_cast<UChar32>(code)) != 0;
}

bool is_ascii(std::string_view text) {
    uint64_t bits = 0;
    for (; text.size() >= sizeof bits; text.remove_prefix(sizeof bits))
        bits |= load<uint64_t>(text.data());
    for (const char byte : text)
        bits |= static_cast<uint8_t>(byte);
    return (bits & 0x8080808080808080) == 0;
}

std::string unicode_version() {
    UVersionInfo version;
    u_getUnicodeVersion(version);
    return strformat("%d.%d", version[0], version[1]);
}

struct Normalizer::Changes {
    icu::Edits edits;
    icu::Edits::Iterator place;
};

Normalizer::Normalizer() : changes_(std::make_unique<Changes>()) {}
Normalizer::~Normalizer() = default;

std::string_view Normalizer::normalize(std::string_view text, bool keep_offsets) {
    is_aligned_ = is_ascii(text);
    if (is_aligned_) {
        result_.resize(text.size() + sizeof(uint64_t));
        std::copy(text.begin(), text.end(), result_.begin());
        for (size_t at = 0; at < text.size(); at += sizeof(uint64_t)) {
            // Eight bytes at once: each sum carries into a byte's top bit from "A", or from past "Z".
            constexpr uint64_t kEach = 0x0101010101010101;
            uint64_t bytes = load<uint64_t>(&result_[at]);
            const uint64_t capitals = (bytes + (0x80 - 'A') * kEach) & ~(bytes + (0x7F - 'Z') * kEach);
            bytes |= (capitals & 0x80 * kEach) >> 2;
            std::memcpy(&result_[at], &bytes, sizeof bytes);
        }
        result_.resize(text.size());
        return result_;
    }
    result_.clear();
    icu::StringByteSink<std::string> sink(&result_);
    UErrorCode status = U_ZERO_ERROR;
    folding().normalizeUTF8(0, {text.data(), static_cast<int32_t>(text.size())}, sink,
                            keep_offsets ? &changes_->edits : nullptr, status);
    check(status);
    if (keep_offsets)
        changes_->place = changes_->edits.getFineIterator();
    return result_;
}

std::pair<uint32_t, uint32_t> Normalizer::source_of(uint32_t begin, uint32_t end) {
    if (is_aligned_)
        return {begin, end};
    UErrorCode status = U_ZERO_ERROR;
    icu::Edits::Iterator& place = changes_->place;
    // A range that starts or ends inside a replacement takes in all that was replaced.
    const auto source = [&](int32_t index, bool is_end) {
        place.findDestinationIndex(index, status);
        if (!place.hasChange())
            return place.sourceIndex() + index - place.destinationIndex() + (is_end ? 1 : 0);
        return place.sourceIndex() + (is_end ? place.oldLength() : 0);
    };
    const int32_t first = source(static_cast<int32_t>(begin), false);
    return {first, source(static_cast<int32_t>(end - 1), true)};
}

std::string fold_accents(std::string_view word, std::string_view kept) {
    // These are letters of their own in every language that has them.
    constexpr std::string_view kAlwaysKept = "йїўѓќ";
    std::string folded;
    while (!word.empty()) {
        const Char next = first_char(word);
        const std::string_view letter = word.substr(0, next.size);
        word.remove_prefix(next.size);
        icu::UnicodeString parts;
        if (next.kind == CharKind::dash) {
            folded += '-';
        } else if (next.size == 1 || kept.find(letter) != kept.npos ||
                   kAlwaysKept.find(letter) != kept.npos) {
            folded += letter;
        } else if (!is_optional_mark(next.code)) {
            const bool is_accented = folding().getDecomposition(static_cast<UChar32>(next.code), parts) &&
                                     parts.length() > 1 && is_optional_mark(parts[1]);
            const char32_t base = is_accented ? parts[0] : next.code;
            if (const std::string_view spelling = plain_spelling(base); !spelling.empty())
                folded += spelling;
            else
                icu::UnicodeString(static_cast<UChar32>(base)).toUTF8String(folded);
        }
    }
    return folded;
}

void split_unspaced(std::string_view run, FunctionRef<void(std::string_view)> visit) {
    UErrorCode status = U_ZERO_ERROR;
    static icu::BreakIterator* breaks = nullptr;
    if (breaks == nullptr)
        breaks = icu::BreakIterator::createWordInstance(icu::Locale::getRoot(), status);
    const icu::LocalUTextPointer text(
        utext_openUTF8(nullptr, run.data(), static_cast<int64_t>(run.size()), &status));
    check(status);
    breaks->setText(text.getAlias(), status);
    check(status);
    for (int32_t begin = 0, end = 0; (end = breaks->next()) != icu::BreakIterator::DONE; begin = end)
        visit(run.substr(begin, end - begin));
}

}  // namespace braid::text
