#include "core/vector/sparse.h"

#include <algorithm>

namespace braid {

int compare(const SparseView& a, const SparseView& b) {
    const int shared = std::min(a.dimensions, b.dimensions);
    // Equal elements have equal bits, as none is zero or NaN, so a common start is skipped two at a time.
    const auto two = [](auto array, size_t i) { return UnalignedSpan<uint64_t>(array.bytes(i), 1)[0]; };
    const size_t both = std::min(a.size(), b.size());
    size_t i = 0;
    while (i + 2 <= both && two(a.indices, i) == two(b.indices, i) && two(a.values, i) == two(b.values, i)) {
        i += 2;
    }
    for (;; ++i) {
        const int index_a = i < a.size() ? a.indices[i] : shared;
        const int index_b = i < b.size() ? b.indices[i] : shared;
        if (std::min(index_a, index_b) >= shared) {
            return static_cast<int>(a.dimensions > shared) - static_cast<int>(b.dimensions > shared);
        }
        const float x = index_a <= index_b ? a.values[i] : 0;
        const float y = index_b <= index_a ? b.values[i] : 0;
        if (x != y) {
            return x < y ? -1 : 1;
        }
    }
}

}  // namespace braid
