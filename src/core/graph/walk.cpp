#include "core/graph/walk.h"

#include <algorithm>
#include <bit>

#include "core/error.h"

namespace braid::graph {
namespace {

constexpr uint64_t kExpanded = uint64_t{1} << 32;
constexpr uint32_t kSign = uint32_t{1} << 31;

uint64_t key_of(Neighbour neighbour) {
    const auto bits = std::bit_cast<uint32_t>(neighbour.rank);
    const uint32_t ordered = (bits & kSign) != 0 ? ~bits : bits | kSign;
    return (uint64_t{ordered} << 32 & ~kExpanded) | neighbour.node;
}

}  // namespace

void Walk::clear() {
    beam_.clear();
    outside_.clear();
}

void Walk::add(Neighbour seed) {
    outside_.insert(outside_.end(), beam_.begin(), beam_.end());
    beam_.clear();
    outside_.push_back(key_of(seed));
}

Neighbour Walk::operator[](size_t position) const {
    const auto ordered = static_cast<uint32_t>((beam_[position] & ~kExpanded) >> 32);
    return {static_cast<NodeId>(beam_[position]),
            std::bit_cast<float>((ordered & kSign) != 0 ? ordered & ~kSign : ~ordered)};
}

size_t Walk::count_nearer(float rank) const {
    return place_of(key_of({0, rank}));
}

// A binary search with no branch to mispredict. A mark changes the order only among equal ranks.
size_t Walk::place_of(Key key) const {
    if (beam_.empty())
        return 0;
    const Key* first = beam_.data();
    for (size_t count = beam_.size(); count > 1; count -= count / 2)
        first += static_cast<size_t>(first[count / 2 - 1] < key) * (count / 2);
    return first - beam_.data() + (*first < key ? 1 : 0);
}

void Walk::widen(size_t width) {
    const size_t moved = std::min(width - std::min(width, beam_.size()), outside_.size());
    const auto rest = outside_.end() - static_cast<ptrdiff_t>(moved);
    std::nth_element(outside_.begin(), rest, outside_.end(), std::greater());
    std::sort(rest, outside_.end());
    beam_.reserve(width + 1);
    beam_.insert(beam_.end(), rest, outside_.end());
    outside_.erase(rest, outside_.end());
}

void Walk::run(size_t width, Expand expand) {
    widen(width);
    width = std::max(width, beam_.size());
    const auto first_open = [&](size_t from) {
        while (from < beam_.size() && (beam_[from] & kExpanded) != 0)
            ++from;
        return from;
    };
    for (size_t current = first_open(0); current < beam_.size(); current = first_open(current)) {
        check_interrupts();
        beam_[current] |= kExpanded;
        const size_t next = first_open(current + 1);
        const std::span<const Neighbour> met =
            expand((*this)[current], next < beam_.size() ? static_cast<NodeId>(beam_[next]) : kNoNode);
        current = next;
        for (const Neighbour neighbour : met) {
            const Key key = key_of(neighbour);
            // Ties stay outside, or a plateau of equal distances would be walked to its end.
            if (beam_.size() == width && key >> 33 >= beam_.back() >> 33) {
                outside_.push_back(key);
                continue;
            }
            const size_t place = place_of(key);
            beam_.insert(beam_.begin() + static_cast<ptrdiff_t>(place), key);
            current = std::min(current, place);
            if (beam_.size() > width) {
                outside_.push_back(beam_.back());
                beam_.pop_back();
            }
        }
    }
}

}  // namespace braid::graph
