// What a query asks of a row.
#pragma once

#include <algorithm>

#include "core/error.h"
#include "core/text/analyzer.h"

namespace braid::text {

inline constexpr size_t kMaxQueryBytes = 1 << 20;
inline constexpr size_t kMaxQueryTerms = 1 << 16;

enum class Syntax : uint8_t { any_word, websearch };

struct QueryTerm {
    std::string text;
    bool is_prefix = false;  // stands for all the terms that begin so, as if they were one
    bool is_placed = false;  // some phrase needs its positions
    bool is_minor = false;   // it only adds to the score of a row that matches otherwise
    uint32_t repeats = 0;    // how often it counts in the score; 0 if it is only negated

    bool operator==(const QueryTerm&) const = default;
};

// One word of a phrase: any of `terms`, at `offset` from the phrase's start.
struct Slot {
    std::vector<uint32_t> terms;
    uint32_t offset = 0;

    bool operator==(const Slot&) const = default;
};

// A single word is a phrase of one slot.
struct Phrase {
    std::vector<Slot> slots;
    bool is_negated = false;

    bool operator==(const Phrase&) const = default;
};

using Conjunction = std::vector<Phrase>;

struct Query {
    std::vector<QueryTerm> terms;
    // A row matches if it satisfies any of these. With none, it matches if it has any of the terms.
    std::vector<Conjunction> alternatives;

    bool operator==(const Query&) const = default;
    // Whether a row can match with none of the scored terms, as for "-word".
    bool matches_without_terms() const;
};

// Matches the rows that have any of these terms.
Query any_of_terms(std::vector<std::string> terms);

// Any text within the limits is a query.
Query parse_query(std::string_view text, Syntax syntax, Analyzer& analyzer);

// Tests phrases against one row. `Row` has `bool has(term)` and, for a term that it has,
// `std::span<const uint32_t> positions(term)`, in ascending order.
class PhraseFinder {
public:
    // The positions at which the phrase starts, valid until the next call.
    template <class Row>
    std::span<const uint32_t> starts(const Phrase& phrase, Row& row) {
        for (const Slot& slot : phrase.slots) {
            check_interrupts();
            here_.clear();
            for (const uint32_t term : slot.terms) {
                if (!row.has(term))
                    continue;
                for (const uint32_t position : row.positions(term)) {
                    if (position >= slot.offset)
                        here_.push_back(position - slot.offset);
                }
            }
            if (slot.terms.size() > 1)
                std::sort(here_.begin(), here_.end());
            if (&slot == phrase.slots.data())
                starts_.swap(here_);
            else
                keep_starts_here();
            if (starts_.empty())
                break;
        }
        return starts_;
    }

    template <class Row>
    bool satisfies(const Conjunction& conjunction, Row& row) {
        const auto has_slot = [&](const Slot& slot) {
            return std::any_of(slot.terms.begin(), slot.terms.end(),
                               [&](uint32_t term) { return row.has(term); });
        };
        return std::all_of(conjunction.begin(), conjunction.end(), [&](const Phrase& phrase) {
            const bool is_found = std::all_of(phrase.slots.begin(), phrase.slots.end(), has_slot) &&
                                  (phrase.slots.size() == 1 || !starts(phrase, row).empty());
            return is_found != phrase.is_negated;
        });
    }

private:
    void keep_starts_here() {
        auto other = here_.begin();
        std::erase_if(starts_, [&](uint32_t start) {
            while (other != here_.end() && *other < start)
                ++other;
            return other == here_.end() || *other != start;
        });
    }

    std::vector<uint32_t> starts_;
    std::vector<uint32_t> here_;
};

}  // namespace braid::text
