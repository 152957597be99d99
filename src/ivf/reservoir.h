#pragma once

#include <span>
#include <vector>

#include "core/base/random.h"
#include "ivf/chain.h"

namespace braid::ivf {

// A uniform sample, in random order, of the addresses that it is shown.
class Reservoir {
public:
    Reservoir(size_t capacity, uint64_t seed) : capacity_(capacity), random_(seed) {}

    // Goes on from a sample that an earlier reservoir held.
    void resume(std::span<const lists::RowAddress> sample, uint64_t seen);
    void add(lists::RowAddress address);
    void add_page(const pg::PageView& page, const lists::BlockLayout& layout);

    uint64_t seen() const { return seen_; }
    std::span<const lists::RowAddress> first(size_t count) const {
        return std::span(sample_).first(std::min(count, sample_.size()));
    }

private:
    size_t capacity_;
    Random random_;
    uint64_t seen_ = 0;
    std::vector<lists::RowAddress> sample_;
};

}  // namespace braid::ivf
