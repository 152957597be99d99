// What the analyzer needs of ICU.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "core/base/function_ref.h"

namespace braid::text {

enum class CharKind : uint8_t {
    separator,
    letter,  // or digit, or combining mark
    han,
    syllable,  // kana or Hangul
    unspaced,  // Thai, Lao, Khmer, Burmese and the like
    dash,      // a hyphen in any of its printed forms
};

struct Char {
    char32_t code;
    CharKind kind;
    uint8_t size;
};

// The first character of `text`, which is not empty.
Char first_char(std::string_view text);
bool is_space(char32_t code);
bool is_ascii(std::string_view text);
// Such as "15.0".
std::string unicode_version();

// NFKC with case folding, which also drops soft hyphens and other invisible characters.
class Normalizer {
public:
    Normalizer();
    ~Normalizer();

    // The result is valid until the next call, and is followed by a zero byte.
    std::string_view normalize(std::string_view text, bool keep_offsets = false);
    // Where the bytes [begin, end) of the last result came from.
    std::pair<uint32_t, uint32_t> source_of(uint32_t begin, uint32_t end);

private:
    struct Changes;
    std::string result_;
    bool is_aligned_ = true;
    std::unique_ptr<Changes> changes_;
};

// Drops the accents of a normalized word, except from the letters in `kept`. Dashes become "-".
std::string fold_accents(std::string_view word, std::string_view kept);

// Splits a run of an unspaced script by ICU's dictionaries.
void split_unspaced(std::string_view run, FunctionRef<void(std::string_view)> visit);

}  // namespace braid::text
