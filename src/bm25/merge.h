// Making segments in a live index: from the pending log, and from other segments.
#pragma once

#include "bm25/files.h"
#include "core/text/merge.h"
#include "pg/job_lock.h"

namespace braid::bm25 {

// Their locks are taken in this order. Readers take none.
enum class Job { vacuum = 1, merge, flush };

// These two need the flush lock.
void flush_log(Relation index, Relation heap);
void add_segment(Relation index, Relation heap, const text::Inverter& rows);

// About three segments of one size become one.
inline constexpr double kInsertMergeRatio = 2.5;

// The most that one merge takes on, as merge_size counts it, given the memory that it may use.
uint64_t max_merge_size();
uint64_t merge_size(uint64_t rows, uint64_t bytes);

// Replaces the segments with one of their live rows. `dead` has each one's dead rows, or is empty if its
// tombstones do. The segments must be the caller's alone to change.
void merge(Relation index, Relation heap, std::span<const SegmentRef> segments,
           std::span<const text::DocSet* const> dead = {});
// The places of the candidates that text::choose_merge picks.
std::vector<size_t> choose_merge(std::span<const SegmentRef> candidates, double ratio, uint64_t max_size);
std::vector<SegmentRef> segments_at(std::span<const SegmentRef> segments, std::span<const size_t> places);

// What an insert does after it adds a segment: about a second's work at most, while VACUUM keeps up.
void merge_after_insert(Relation index, Relation heap);

}  // namespace braid::bm25
