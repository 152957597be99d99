#include "core/vector/sparse.h"

#include <algorithm>
#include <cstring>

namespace braid {

int compare(const SparseView& a, const SparseView& b) {
    const int shared = std::min(a.dimensions, b.dimensions);
    // Equal elements have equal bits, as none is zero or NaN, so a common start is skipped in blocks.
    constexpr size_t kBlock = 8;
    size_t i = 0;
    while (i + kBlock <= std::min(a.size(), b.size()) &&
           std::memcmp(a.values.bytes(i), b.values.bytes(i), kBlock * sizeof(float)) == 0 &&
           std::memcmp(a.indices.bytes(i), b.indices.bytes(i), kBlock * sizeof(int32_t)) == 0) {
        i += kBlock;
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
