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
        Recent& recent = recent_of(key);
        const Short& found = recent[recent[1].word == key ? 1 : 0];
        if (found.word == key) [[likely]]
            return {{found.term.data(), found.size}, {}};
        return look_up(word, key);
    }
    // Says that terms_of(word) will be called soon.
    void expect(std::string_view word) const { prefetch(&recent_of(ShortKey(word))); }
    // The word without the accents that this language's readers leave out.
    std::string fold(std::string_view word) const;

private:
    struct Known {
        uint32_t offset;
        uint8_t term_size;
        uint8_t variant_size;
    };

    // A short word with one short term. All zeros is no word.
    struct Short {
        ShortKey word;
        std::array<char, ShortKey::kMaxSize> term;
        uint8_t size;
    };
    // The last two with one hash, in one cache line.
    struct alignas(64) Recent : std::array<Short, 2> {};
    static constexpr size_t kRecentLines = 1 << 16;

    Recent& recent_of(const ShortKey& key) const { return recent_[key.hash() % kRecentLines]; }
    Terms look_up(std::string_view word, const ShortKey& key);
    void work_out(std::string_view word);
    std::string stem(std::string word) const;

    std::unique_ptr<sb_stemmer, void (*)(sb_stemmer*)> stemmer_;
    std::string_view own_letters_;
    bool stems_by_accents_;
    TermTable stop_words_;

    std::string term_;
    std::string variant_;

    // Stemming costs ten times what a lookup does, so its results are kept. Most words are found here, in
    // memory from calloc, of which a backend that only runs queries touches little.
    std::unique_ptr<void, void (*)(void*)> recent_memory_;
    Recent* recent_;
    // The others.
    TermTable seen_;
    std::vector<Known> known_;
    std::string spellings_;
};

}  // namespace braid::text
