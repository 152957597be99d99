#include "core/text/language.h"

#include <libstemmer.h>

#include <array>
#include <new>

#include "core/error.h"
#include "core/text/analyzer.h"
#include "core/text/unicode.h"

namespace braid::text {
namespace {

constexpr uint32_t kMaxCachedWords = 1 << 17;

// Letters that look accented, but that the language's alphabet counts as its own.
std::string_view own_letters_of(std::string_view language) {
    static constexpr std::array<std::pair<std::string_view, std::string_view>, 11> kLetters{{
        {"basque", "ñ"},
        {"danish", "æøå"},
        {"estonian", "õäöüšž"},
        {"finnish", "åäö"},
        {"hungarian", "áéíóöőúüű"},
        {"lithuanian", "ąčęėįšųūž"},
        {"norwegian", "æøå"},
        {"serbian", "čćđšž"},
        {"spanish", "ñ"},
        {"swedish", "åäö"},
        // Not the dotless i: case folding has already joined its capital to "i".
        {"turkish", "çğöşü"},
    }};
    for (const auto& [name, letters] : kLetters) {
        if (name == language)
            return letters;
    }
    return {};
}

}  // namespace

std::vector<std::string_view> languages() {
    std::vector<std::string_view> names{"none"};
    for (const char** name = sb_stemmer_list(); *name != nullptr; ++name)
        names.emplace_back(*name);
    return names;
}

void limit_term(std::string& term) {
    if (term.size() <= kMaxTermBytes)
        return;
    const std::string tail = strformat("%016llx", static_cast<unsigned long long>(hash_bytes(term, 0)));
    size_t kept = kMaxTermBytes - tail.size();
    while (kept > 0 && (term[kept] & 0xC0) == 0x80)
        --kept;
    term.replace(kept, term.npos, tail);
}

Language::Language(std::string_view name, std::span<const std::string> stop_words)
    : stemmer_(nullptr, sb_stemmer_delete),
      own_letters_(own_letters_of(name)),
      stems_by_accents_(name != "none" && name != "english" && name != "porter") {
    if (name != "none") {
        stemmer_.reset(sb_stemmer_new(std::string(name).c_str(), "UTF_8"));
        if (!stemmer_)
            throw Error(kInvalidParameter,
                        "the Snowball library has no language \"" + std::string(name) + '"');
    }
    Normalizer normalizer;
    for (const std::string& word : stop_words) {
        const std::string_view normal = normalizer.normalize(word).substr(0, kMaxTermBytes);
        stop_words_.add(normal);
        // Or a query typed without accents would require a word that no row has kept.
        stop_words_.add(fold(normal));
    }
}

std::string Language::fold(std::string_view word) const {
    return is_ascii(word) ? std::string(word) : fold_accents(word, own_letters_);
}

std::string Language::stem(std::string word) const {
    if (!stemmer_)
        return word;
    const sb_symbol* stem = sb_stemmer_stem(stemmer_.get(), reinterpret_cast<const sb_symbol*>(word.data()),
                                            static_cast<int>(word.size()));
    if (stem == nullptr)
        throw std::bad_alloc();
    if (const int size = sb_stemmer_length(stemmer_.get()); size > 0)
        word.assign(reinterpret_cast<const char*>(stem), size);
    return word;
}

Language::Terms Language::look_up(std::string_view word) {
    const uint32_t id = word.size() <= kMaxTermBytes ? seen_.find(word) : TermTable::kAbsent;
    if (id == TermTable::kAbsent)
        return work_out(word);
    const Known& known = known_[id];
    const char* term = &spellings_[known.offset];
    return {{term, known.term_size}, {term + known.term_size, known.variant_size}};
}

// The term is the stem of the folded word, so that a word typed without its accents finds it. A stemmer
// that knows endings by their accents may do better on the word as written, which then gives a variant.
Language::Terms Language::work_out(std::string_view word) {
    if (word.size() > kMaxTermBytes) {
        uncached_ = fold(word);
        limit_term(uncached_);
        return {uncached_, {}};
    }

    std::string term;
    std::string variant;
    if (stop_words_.find(word) == TermTable::kAbsent) {
        const std::string folded = fold(word);
        term = stem(folded);
        if (stems_by_accents_ && folded != word)
            variant = fold(stem(std::string(word)));
        if (variant == term || term.empty())
            variant.clear();
        limit_term(term);
        limit_term(variant);
    }

    if (seen_.size() == kMaxCachedWords) {
        seen_ = {};
        known_.clear();
        spellings_.clear();
    }
    const Known known{static_cast<uint32_t>(spellings_.size()), static_cast<uint8_t>(term.size()),
                      static_cast<uint8_t>(variant.size())};
    spellings_ += term;
    spellings_ += variant;
    known_.resize(seen_.size() + 1);
    known_.back() = known;
    seen_.add(word);
    return look_up(word);
}

}  // namespace braid::text
