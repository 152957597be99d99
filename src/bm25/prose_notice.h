// In bm25 (title, body), body is a filter column. Whoever writes that most likely means to search both.
#pragma once

#include <array>
#include <atomic>

#include "pg/fence.h"

namespace braid::bm25 {

// Lives in a build's shared memory.
class ProseNotice {
public:
    void add_row(Relation index, const Datum* values, const bool* nulls);
    // Tells of the first filter column that seems to hold prose, by its values' length or by its name.
    void report(Relation index, uint64_t rows) const;

private:
    std::array<std::atomic<uint64_t>, INDEX_MAX_KEYS> long_values_{};
};

// How to search a filter column, counted from 0, beside the index's first; empty if either is not a text.
std::string hint_to_search(Relation index, int column);

}  // namespace braid::bm25
