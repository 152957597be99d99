#include "fusion/hybrid/ranking.h"

#include <algorithm>
#include <tuple>

#include "fusion/rrf.h"
#include "pg/tid.h"

extern "C" {
#include "parser/parse_oper.h"
}

namespace braid::fusion {
namespace {

double share_of(const Candidate& candidate, const std::vector<Candidate>& side, const Fusion& fusion) {
    const double weight = fusion.weights[candidate.side];
    if (fusion.kind == Fusion::Kind::rrf)
        return rrf_term(candidate.rank, fusion.k, weight);
    const double best = side.front().value;
    const double worst = side.back().value;
    return best == worst ? weight : weight * ((worst - candidate.value) / (worst - best));
}

}  // namespace

Ranking::Ranking(std::span<const Column> key) : key_(key.size()) {
    for (size_t i = 0; i < key.size(); ++i) {
        pg::call([&] {
            Oid less = InvalidOid;
            get_sort_group_operators(key[i].type, true, false, false, &less, nullptr, nullptr, nullptr);
            key_[i].ssup_cxt = CurrentMemoryContext;
            key_[i].ssup_collation = key[i].collation;
            PrepareSortSupportFromOrderingOp(less, &key_[i]);
        });
    }
}

int Ranking::compare_identity(const Candidate& a, const Candidate& b) {
    bool is_identified = !key_.empty();
    for (size_t i = 0; i < key_.size(); ++i) {
        if (const int order = ApplySortComparator(a.key[i].value, a.key[i].isnull, b.key[i].value,
                                                  b.key[i].isnull, &key_[i]))
            return order;
        is_identified &= !a.key[i].isnull;
    }
    const auto position = [](const Candidate& row) {
        return std::tuple(row.part, row.table, pg::tid_number(row.tid));
    };
    return is_identified || position(a) == position(b) ? 0 : position(a) < position(b) ? -1 : 1;
}

void Ranking::rank(std::vector<Candidate>& candidates, size_t count) {
    const auto is_better = [&](const Candidate& a, const Candidate& b) {
        return a.value != b.value ? a.value < b.value : compare_identity(a, b) < 0;
    };
    pg::call([&] {
        if (!std::ranges::is_sorted(candidates, is_better))
            std::ranges::sort(candidates, is_better);
    });
    candidates.resize(std::min(count, candidates.size()));
    int rank = 0;
    for (Candidate& candidate : candidates)
        candidate.rank = ++rank;
}

std::vector<FusedRow> Ranking::fuse(const BySide<std::vector<Candidate>>& ranked, const Fusion& fusion,
                                    size_t count) {
    std::vector<const Candidate*> by_identity;
    for (const std::vector<Candidate>& side : ranked)
        for (const Candidate& candidate : side)
            by_identity.push_back(&candidate);
    std::vector<FusedRow> rows;
    rows.reserve(by_identity.size());
    count = pg::call([&] {
        std::ranges::sort(by_identity, [&](auto* a, auto* b) { return compare_identity(*a, *b) < 0; });
        for (const Candidate* candidate : by_identity) {
            if (rows.empty() || compare_identity(rows.back().any(), *candidate) != 0)
                rows.emplace_back();
            // Rows that share a key count as one, at the best of their ranks.
            const Candidate*& found = rows.back().found[candidate->side];
            if (found == nullptr || candidate->rank < found->rank)
                found = candidate;
        }
        for (FusedRow& row : rows)
            for (const Side side : kSides)
                row.score +=
                    row.found[side] != nullptr ? share_of(*row.found[side], ranked[side], fusion) : 0;
        const auto last = rows.begin() + static_cast<ptrdiff_t>(std::min(count, rows.size()));
        std::ranges::partial_sort(rows, last, [&](const FusedRow& a, const FusedRow& b) {
            return a.score != b.score ? a.score > b.score : compare_identity(a.any(), b.any()) < 0;
        });
        return static_cast<size_t>(last - rows.begin());
    });
    rows.resize(count);
    return rows;
}

}  // namespace braid::fusion
