// Finding and counting the values under a limit. NaN is under none.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace braid::simd {

// keep_below may write this many elements past the last that it keeps.
inline constexpr size_t kKeepSlack = 16;

size_t count_below(std::span<const float> values, float limit);

// Copies the values under the limit, in order and perhaps in place, and the position of each. Returns how
// many.
size_t keep_below(std::span<const float> values, float limit, float* kept, uint32_t* positions);

// Infinite if there is none.
float smallest(std::span<const float> values);
// The first such; the size if all are NaN.
size_t position_of_smallest(std::span<const float> values);

// A limit with at least `least` of the values under it, and at most `most` unless ties forbid. `high` is a
// limit that has enough under it, or infinite.
float find_limit(std::span<const float> values, float high, size_t least, size_t most);

// For distinct keys under 2^63. A short list is sorted by counting the keys under each, with no branch.
void sort_distinct(std::span<uint64_t> keys);

}  // namespace braid::simd
