#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>

#include "core/error.h"

namespace braid {

// For ranges that grow with the table. If it is cancelled, the range is left with any values.
template <class Range, class Less = std::less<>>
void sort_cancellably(Range&& range, Less less = {}) {
    uint16_t comparisons = 0;
    std::sort(range.begin(), range.end(), [&](const auto& a, const auto& b) {
        if (++comparisons == 0) [[unlikely]]
            check_interrupts();
        return less(a, b);
    });
}

}  // namespace braid
