#include "ivf/reservoir.h"

namespace braid::ivf {

void Reservoir::resume(std::span<const lists::RowAddress> sample, uint64_t seen) {
    sample_.assign(sample.begin(), sample.end());
    seen_ = seen;
    // A sample that has already left rows out cannot grow.
    capacity_ = seen > sample.size() ? sample.size() : std::max(capacity_, sample.size());
}

void Reservoir::add(lists::RowAddress address) {
    const uint64_t place = random_.below(++seen_);
    if (sample_.size() < capacity_) {
        sample_.push_back(address);
        std::swap(sample_[place], sample_.back());
    } else if (place < capacity_) {
        sample_[place] = address;
    }
}

void Reservoir::add_page(const pg::PageView& page, const lists::BlockLayout& layout) {
    for (const lists::RowAddress address : addresses_in(page, layout))
        add(address);
}

}  // namespace braid::ivf
