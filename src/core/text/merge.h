#pragma once

#include "core/text/segment.h"

namespace braid::text {

struct MergeInput {
    const Segment* segment;
    const DocSet* dead;  // null if none is
};

// Writes the live rows of one or more segments as one. It takes four bytes of memory for each row.
void merge_segments(std::span<const MergeInput> inputs, Sink& sink);

// Which of the segments of these sizes to merge next: none, or some of the smallest that together are at
// least `ratio` times the largest among them and at most `max_total`.
std::vector<size_t> choose_merge(std::span<const uint64_t> sizes, double ratio, uint64_t max_total);

}  // namespace braid::text
