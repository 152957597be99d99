#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/base/prefetch.h"

namespace braid::graph {

// For each of many rows, the nearest ids that it has been offered.
class Shortlists {
public:
    static size_t bytes_per_row(size_t length) { return 2 * length * 8 + sizeof(List); }

    void reset(size_t rows, size_t length);
    // `ids` has one element for each distance.
    void offer(size_t row, std::span<const float> distances, std::span<const uint32_t> ids);
    void expect_offer(size_t row) const { prefetch(&entries_[row * 2 * length_ + lists_[row].size]); }

    // The nearest `length`, or a few more, in no order. Valid until the next call.
    std::span<const uint32_t> nearest(size_t row);
    // The nearest `length`, nearest first.
    std::span<const uint32_t> sorted(size_t row);

private:
    struct List {
        float limit;  // nothing this far can be among the nearest
        uint32_t size;
    };
    struct Entry {
        float distance;
        uint32_t id;
    };

    void cut(size_t row, size_t offered, size_t most);

    size_t length_ = 0;
    std::vector<List> lists_;
    std::vector<Entry> entries_;  // twice `length_` for each row, so that cuts are rare
    std::vector<float> distances_;
    std::vector<uint32_t> ids_;
    std::vector<uint32_t> positions_;
};

}  // namespace braid::graph
