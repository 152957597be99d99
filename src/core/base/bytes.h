// Arrays of plain values, stored end to end as they lie in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace braid {

template <class T>
void append_bytes(std::vector<std::byte>& bytes, std::span<T> values) {
    bytes.insert(bytes.end(), std::as_bytes(values).begin(), std::as_bytes(values).end());
}

// Fills `values` from the front of `bytes`, and drops that. False if there are too few.
template <class T>
[[nodiscard]] bool take_bytes(std::span<const std::byte>& bytes, std::span<T> values) {
    if (bytes.size() < values.size_bytes())
        return false;
    std::copy_n(bytes.begin(), values.size_bytes(), std::as_writable_bytes(values).begin());
    bytes = bytes.subspan(values.size_bytes());
    return true;
}

}  // namespace braid
