#include "core/text/top_rows.h"

#include "core/simd/threshold.h"

namespace braid::text {

// A short list is sorted by its points with no branch, and then only the ties are compared.
std::vector<ScoredRow> TopRows::in_order() && {
    constexpr int kPlaceBits = 63 - (kPointBits + 1);
    constexpr uint64_t kPlaces = uint64_t{1} << kPlaceBits;
    if (heap_.size() > kPlaces) {
        std::sort(heap_.begin(), heap_.end());
        return std::move(heap_);
    }
    std::vector<uint64_t> keys(heap_.size());
    for (size_t i = 0; i < keys.size(); ++i)
        keys[i] = static_cast<uint64_t>(heap_[i].points) << kPlaceBits | i;
    simd::sort_distinct(keys);
    std::vector<ScoredRow> rows(keys.size());
    std::transform(keys.rbegin(), keys.rend(), rows.begin(),
                   [&](uint64_t key) { return heap_[key % kPlaces]; });
    for (auto first = rows.begin(), end = first; first != rows.end(); first = end) {
        while (end != rows.end() && end->points == first->points)
            ++end;
        if (end - first > 1)
            std::sort(first, end);
    }
    return rows;
}

}  // namespace braid::text
