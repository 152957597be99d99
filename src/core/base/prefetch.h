#pragma once

#include <cstddef>
#include <cstdint>

namespace braid {

// Starts to load the bytes into the cache. Any address will do.
inline void prefetch(const void* start, size_t size = 1) {
    constexpr uintptr_t kLine = 64;
    const auto first = reinterpret_cast<uintptr_t>(start);
    for (uintptr_t line = first & ~(kLine - 1); line < first + size; line += kLine)
        __builtin_prefetch(reinterpret_cast<const void*>(line));
    // GCC takes a function that only prefetches for one with no effect, and drops the calls to it.
    asm volatile("");
}

}  // namespace braid
