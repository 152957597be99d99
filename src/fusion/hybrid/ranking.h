// Ranks the candidates of each side over the whole table, and fuses the two rankings.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "fusion/hybrid/table.h"

extern "C" {
#include "utils/sortsupport.h"
}

namespace braid::fusion {

enum Side : uint8_t { kVectorSide, kTextSide };
inline constexpr std::array kSides = {kVectorSide, kTextSide};

template <class T>
using BySide = std::array<T, kSides.size()>;

struct Candidate {
    // The distance, or the negated score: less is better.
    double value;
    const NullableDatum* key;
    // Where it was found.
    uint32_t part;
    Oid table;
    ItemPointerData tid;
    Side side;
    int rank = 0;
};

struct Fusion {
    enum class Kind { rrf, minmax } kind;
    double k;
    BySide<double> weights;
};

struct FusedRow {
    double score = 0;
    // Null for a side that did not find the row.
    BySide<const Candidate*> found{};

    const Candidate& any() const {
        return *(found[kVectorSide] != nullptr ? found[kVectorSide] : found[kTextSide]);
    }
};

class Ranking {
public:
    explicit Ranking(std::span<const Column> key);

    // Keeps the best `count` of a side's candidates, in order, and numbers them.
    void rank(std::vector<Candidate>& candidates, size_t count);
    // The best `count` rows, best first. They point to the candidates.
    std::vector<FusedRow> fuse(const BySide<std::vector<Candidate>>& ranked, const Fusion& fusion,
                               size_t count);

private:
    // By key, or by position where that is missing; 0 for the same row. It calls the server directly.
    int compare_identity(const Candidate& a, const Candidate& b);

    std::vector<SortSupportData> key_;
};

}  // namespace braid::fusion
