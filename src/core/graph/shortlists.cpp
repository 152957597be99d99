#include "core/graph/shortlists.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/simd/threshold.h"

namespace braid::graph {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

}  // namespace

void Shortlists::reset(size_t rows, size_t length) {
    length_ = length;
    lists_.assign(rows, {kInfinity, 0});
    entries_.resize(std::max(entries_.size(), rows * 2 * length + 1));
}

void Shortlists::offer(size_t row, std::span<const float> distances, std::span<const uint32_t> ids) {
    const size_t room = distances.size() + 2 * length_ + simd::kKeepSlack;
    if (distances_.size() < room) {
        distances_.resize(room);
        ids_.resize(room);
        positions_.resize(room);
    }
    List& list = lists_[row];
    const size_t kept = simd::keep_below(distances, list.limit, distances_.data(), ids_.data());
    if (list.size + kept > 2 * length_) {
        for (size_t i = 0; i < kept; ++i)
            ids_[i] = ids[ids_[i]];
        cut(row, kept, length_ + length_ / 4);
        return;
    }
    Entry* out = &entries_[row * 2 * length_ + list.size];
    for (size_t i = 0; i < kept; ++i)
        out[i] = {distances_[i], ids[ids_[i]]};
    list.size += kept;
}

// Keeps the nearest of the row's entries and of the first `offered` in the scratch arrays.
void Shortlists::cut(size_t row, size_t offered, size_t most) {
    List& list = lists_[row];
    Entry* entries = &entries_[row * 2 * length_];
    for (size_t i = 0; i < list.size; ++i) {
        distances_[offered + i] = entries[i].distance;
        ids_[offered + i] = entries[i].id;
    }
    const std::span<const float> all(distances_.data(), offered + list.size);
    float limit = simd::find_limit(all, list.limit, length_, most);
    size_t size = 0;
    if (simd::count_below(all, limit) <= most) {
        size = simd::keep_below(all, limit, distances_.data(), positions_.data());
        for (size_t i = 0; i < size; ++i)
            entries[i] = {distances_[i], ids_[positions_[i]]};
    } else {
        // Many tie for the last place.
        std::iota(positions_.begin(), positions_.end(), 0);
        const auto last = positions_.begin() + static_cast<ptrdiff_t>(length_ - 1);
        std::nth_element(positions_.begin(), last, positions_.begin() + std::ssize(all),
                         [&](uint32_t a, uint32_t b) { return all[a] < all[b]; });
        for (; size < length_; ++size)
            entries[size] = {all[positions_[size]], ids_[positions_[size]]};
        limit = all[*last];
    }
    list = {limit, static_cast<uint32_t>(size)};
}

std::span<const uint32_t> Shortlists::nearest(size_t row) {
    if (lists_[row].size > length_ + length_ / 8)
        cut(row, 0, length_ + length_ / 8);
    const Entry* entries = &entries_[row * 2 * length_];
    std::transform(entries, entries + lists_[row].size, ids_.begin(), [](Entry entry) { return entry.id; });
    return {ids_.data(), lists_[row].size};
}

std::span<const uint32_t> Shortlists::sorted(size_t row) {
    Entry* entries = &entries_[row * 2 * length_];
    std::sort(entries, entries + nearest(row).size(),
              [](Entry a, Entry b) { return a.distance < b.distance; });
    return nearest(row).first(std::min<size_t>(length_, lists_[row].size));
}

}  // namespace braid::graph
