#pragma once

#include <algorithm>
#include <array>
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
        const ShortKey key(word);
        Recent& recent = recent_[key.hash() % kRecentWords];
        if (recent.word == key) [[likely]]
            return {{recent.term.data(), recent.size}, {}};
        const Terms terms = look_up(word);
        if (std::max(word.size(), terms.term.size()) <= ShortKey::kMaxSize && terms.variant.empty()) {
            recent.word = key;
            recent.size = static_cast<uint8_t>(terms.term.copy(recent.term.data(), recent.term.size()));
        }
        return terms;
    }
    // The word without the accents that this language's readers leave out.
    std::string fold(std::string_view word) const;

private:
    struct Known {
        uint32_t offset;
        uint8_t term_size;
        uint8_t variant_size;
    };

    struct alignas(32) Recent {
        ShortKey word;
        std::array<char, ShortKey::kMaxSize> term;
        uint8_t size;
    };
    static constexpr size_t kRecentWords = 1 << 14;

    Terms look_up(std::string_view word);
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
    // Most words are found here, in one cache line.
    std::vector<Recent> recent_{kRecentWords};
};

}  // namespace braid::text
