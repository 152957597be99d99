// From text to terms. All text here is UTF-8; a byte that is not separates words.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/function_ref.h"

namespace braid::text {

// Changes whenever the same text would give other terms.
inline constexpr uint32_t kAnalyzerVersion = 1;

enum class Role : uint8_t {
    word,     // what a phrase is made of
    part,     // a word that is only the letters or the digits of one such as 128gb; the whole follows
    variant,  // another form of the word before it
    extra,    // overlaps words: a whole code, or a Han character between other scripts
    minor,    // a Han character beside another: it adds to a score, but makes no match
};

struct Token {
    std::string_view term;  // at most kMaxTermBytes; valid during the callback
    uint32_t position;      // counts stop words too; never decreases for one term
    Role role;
    uint32_t begin;  // bytes of the text; only with Offsets::yes
    uint32_t end;
    uint32_t joins = 0;  // of a code without its separators: how many words it stands for
};

enum class Offsets { no, yes };

using TokenCallback = FunctionRef<void(const Token&)>;

class Analyzer {
public:
    virtual ~Analyzer() = default;

    // Numbers positions from `position`, and returns the next. No text is an error. Not reentrant.
    virtual uint32_t analyze(std::string_view text, Offsets offsets, uint32_t position,
                             TokenCallback emit) = 0;
    // How the terms of words that begin with `word` begin; empty if `word` cannot be a prefix.
    virtual std::string prefix_of(std::string_view word) = 0;
};

// "none", and each language that the Snowball library knows.
std::vector<std::string_view> languages();
std::unique_ptr<Analyzer> make_analyzer(std::string_view language, std::span<const std::string> stop_words);

// Shortens a term to kMaxTermBytes, keeping distinct terms distinct.
void limit_term(std::string& term);

// The length of the first piece of `text`: about `target` bytes, ending at white space if any is near.
size_t piece_length(std::string_view text, size_t target);

}  // namespace braid::text
