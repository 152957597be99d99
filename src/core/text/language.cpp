#include "core/text/language.h"

#include <libstemmer.h>

#include <array>
#include <new>

#include "core/error.h"
#include "core/text/analyzer.h"
#include "core/text/unicode.h"

namespace braid::text {
namespace {

constexpr uint32_t kMaxCachedWords = (1 << 16) - 2;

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
      stems_by_accents_(name != "none" && name != "english" && name != "porter"),
      recent_memory_(std::calloc(kRecentLines + 1, sizeof(Recent)), std::free) {
    void* memory = recent_memory_.get();
    if (memory == nullptr)
        throw std::bad_alloc();
    size_t room = (kRecentLines + 1) * sizeof(Recent);
    recent_ = static_cast<Recent*>(std::align(alignof(Recent), kRecentLines * sizeof(Recent), memory, room));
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

Language::Terms Language::look_up(std::string_view word, const ShortKey& key) {
    if (word.size() > kMaxTermBytes) {
        term_ = fold(word);
        limit_term(term_);
        return {term_, {}};
    }
    if (const uint32_t id = seen_.find(word); id != TermTable::kAbsent) {
        const Known& known = known_[id];
        const char* term = &spellings_[known.offset];
        return {{term, known.term_size}, {term + known.term_size, known.variant_size}};
    }

    work_out(word);
    if (std::max(word.size(), term_.size()) <= ShortKey::kMaxSize && variant_.empty()) {
        Recent& recent = recent_of(key);
        recent[1] = recent[0];
        recent[0].word = key;
        recent[0].size = static_cast<uint8_t>(term_.copy(recent[0].term.data(), ShortKey::kMaxSize));
        return {term_, {}};
    }
    if (seen_.size() == kMaxCachedWords) {
        seen_ = {};
        known_.clear();
        spellings_.clear();
    }
    const Known known{static_cast<uint32_t>(spellings_.size()), static_cast<uint8_t>(term_.size()),
                      static_cast<uint8_t>(variant_.size())};
    spellings_ += term_;
    spellings_ += variant_;
    known_.resize(seen_.size() + 1);
    known_.back() = known;
    seen_.add(word);
    return {term_, variant_};
}

// The term is the stem of the folded word, so that a word typed without its accents finds it. A stemmer
// that knows endings by their accents may do better on the word as written, which then gives a variant.
void Language::work_out(std::string_view word) {
    term_.clear();
    variant_.clear();
    if (stop_words_.find(word) != TermTable::kAbsent)
        return;
    const std::string folded = fold(word);
    term_ = stem(folded);
    if (stems_by_accents_ && folded != word)
        variant_ = fold(stem(std::string(word)));
    if (variant_ == term_ || term_.empty())
        variant_.clear();
    limit_term(term_);
    limit_term(variant_);
}

}  // namespace braid::text
