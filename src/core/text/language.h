#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/text/term_table.h"

struct sb_stemmer;

namespace braid::text {

// A language's stop words, accents and stems.
class Language {
public:
    // Both are empty for a stop word. Valid until the next call.
    struct Terms {
        std::string_view term;
        std::string_view variant;
    };

    Language(std::string_view name, std::span<const std::string> stop_words);

    // `word` is normalized.
    Terms terms_of(std::string_view word) {
        const uint32_t id = word.size() <= kMaxTermBytes ? seen_.find(word) : TermTable::kAbsent;
        if (id == TermTable::kAbsent) [[unlikely]]
            return work_out(word);
        const Known& known = known_[id];
        const char* term = &spellings_[known.offset];
        return {{term, known.term_size}, {term + known.term_size, known.variant_size}};
    }
    // The word without the accents that this language's readers leave out.
    std::string fold(std::string_view word) const;

private:
    struct Known {
        uint32_t offset;
        uint8_t term_size;
        uint8_t variant_size;
    };

    Terms work_out(std::string_view word);
    std::string stem(std::string word) const;

    std::unique_ptr<sb_stemmer, void (*)(sb_stemmer*)> stemmer_;
    std::string_view own_letters_;
    bool stems_by_accents_;
    TermTable stop_words_;

    // Stemming costs ten times what a lookup does, so each word is stemmed once.
    TermTable seen_;
    std::vector<Known> known_;
    std::string spellings_;
    std::string uncached_;
};

}  // namespace braid::text
