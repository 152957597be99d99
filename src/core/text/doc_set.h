#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

namespace braid::text {

// A row's number in its segment.
using Doc = uint32_t;
inline constexpr Doc kNoDoc = UINT32_MAX;

// A set of the docs below a fixed size, one bit each.
class DocSet {
public:
    DocSet() = default;
    explicit DocSet(Doc size) : words_((size_t{size} + 63) / 64) {}

    static DocSet all(Doc size) {
        DocSet docs(size);
        for (uint64_t& word : docs.words_)
            word = ~uint64_t{0};
        if (size % 64 != 0)
            docs.words_.back() >>= 64 - size % 64;
        return docs;
    }

    void insert(Doc doc) { words_[doc / 64] |= uint64_t{1} << (doc % 64); }
    bool contains(Doc doc) const { return (words_[doc / 64] >> (doc % 64) & 1) != 0; }

    void intersect(const DocSet& other) {
        for (size_t i = 0; i < words_.size(); ++i)
            words_[i] &= other.words_[i];
    }
    // `other` may be default-constructed.
    void subtract(const DocSet& other) {
        for (size_t i = 0; i < other.words_.size(); ++i)
            words_[i] &= ~other.words_[i];
    }

    Doc count() const {
        Doc total = 0;
        for (const uint64_t word : words_)
            total += word != 0 ? std::popcount(word) : 0;
        return total;
    }

    // The first member that is not below `doc`, or kNoDoc.
    Doc next(Doc doc) const {
        size_t at = doc / 64;
        uint64_t word = at < words_.size() ? words_[at] & ~uint64_t{0} << (doc % 64) : 0;
        while (word == 0) {
            if (++at >= words_.size())
                return kNoDoc;
            word = words_[at];
        }
        return static_cast<Doc>(at * 64 + std::countr_zero(word));
    }

    std::span<const uint64_t> words() const { return words_; }
    std::span<uint64_t> words() { return words_; }

private:
    std::vector<uint64_t> words_;
};

}  // namespace braid::text
