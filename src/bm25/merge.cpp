#include "bm25/merge.h"

#include "bm25/log.h"
#include "bm25/meta.h"
#include "pg/test_point.h"

namespace braid::bm25 {
namespace {

constexpr uint64_t kMaxInsertMergeSize = 48 << 20;
// Offsets within a segment have 32 bits.
constexpr uint64_t kLargestMergeSize = uint64_t{2} << 30;
// With this many segments, inserts no longer leave large merges to VACUUM.
constexpr size_t kCrowded = kMaxSegments / 4;

SegmentRef write_segment(Relation index, Relation heap, const text::Inverter& rows) {
    FileWriter file(index, heap, take_generation(index));
    rows.write(file);
    return file.finish_segment(rows.row_count());
}

}  // namespace

void flush_log(Relation index, Relation heap) {
    const Meta meta = read_meta(index);
    if (meta.stamp.log_start == meta.stamp.log_end)
        return;
    const std::optional<std::string> records = read_log(index, meta, meta.stamp.log_start);
    if (!records)
        throw pg::corruption(index, "The pending log moved during a flush.");
    text::Inverter rows(meta.format);
    text::read_records(meta.format, *records,
                       [&](std::string_view bytes, bool is_null, text::Occurrences occurrences) {
                           rows.add(bytes, is_null, occurrences);
                       });
    const SegmentRef segment = write_segment(index, heap, rows);
    pg::test_point("bm25 log inverted");
    change_meta(index, [&](Meta& now) {
        replace_segments(now, {}, segment);
        truncate_log(now, meta.stamp.log_end);
    });
}

void add_segment(Relation index, Relation heap, const text::Inverter& rows) {
    const SegmentRef segment = write_segment(index, heap, rows);
    change_meta(index, [&](Meta& meta) { replace_segments(meta, {}, segment); });
}

// A merge needs four bytes of memory for a row, which counts as at least 32 here.
uint64_t merge_size(uint64_t rows, uint64_t bytes) {
    return std::max(bytes, rows * 32);
}

uint64_t max_merge_size() {
    return std::clamp(uint64_t{8} * 1024 * maintenance_work_mem, kMaxInsertMergeSize, kLargestMergeSize);
}

void merge(Relation index, Relation heap, std::span<const SegmentRef> segments,
           std::span<const text::DocSet* const> dead) {
    const IndexHandle handle = std::make_shared<Relation>(index);
    const text::RowFormat format = read_meta(index).format;
    std::vector<text::LiveSegment> opened;
    std::vector<text::MergeInput> inputs;
    size_t rows = 0;
    for (const SegmentRef& ref : segments) {
        const auto& [segment, tombstones] = opened.emplace_back(open_segment(handle, ref, format));
        const text::DocSet* left_out = !dead.empty()             ? dead[inputs.size()]
                                       : ref.tombstones.exists() ? &tombstones->docs()
                                                                 : nullptr;
        inputs.push_back({segment.get(), left_out});
        rows += segment->doc_count() - (left_out != nullptr ? left_out->count() : 0);
    }
    SegmentRef merged{};
    if (rows > 0) {
        FileWriter file(index, heap, take_generation(index));
        text::merge_segments(inputs, file);
        merged = file.finish_segment(rows);
    }
    pg::test_point("bm25 segments merged");
    change_meta(index, [&](Meta& meta) { replace_segments(meta, segments, merged); });
    for (const SegmentRef& ref : segments) {
        retire_file(index, ref.data);
        retire_file(index, ref.tombstones);
    }
}

std::vector<size_t> choose_merge(std::span<const SegmentRef> candidates, double ratio, uint64_t max_size) {
    std::vector<uint64_t> sizes;
    for (const SegmentRef& segment : candidates)
        sizes.push_back(merge_size(segment.rows, segment.bytes));
    return text::choose_merge(sizes, ratio, max_size);
}

std::vector<SegmentRef> segments_at(std::span<const SegmentRef> segments, std::span<const size_t> places) {
    std::vector<SegmentRef> chosen;
    for (const size_t i : places)
        chosen.push_back(segments[i]);
    return chosen;
}

void merge_after_insert(Relation index, Relation heap) {
    // Writers that outrun the one who merges must wait for it.
    const bool is_crowded = read_meta(index).segment_count >= kCrowded;
    const pg::JobLock merging(index, Job::merge, is_crowded ? pg::Wait::yes : pg::Wait::no);
    if (!merging.is_held())
        return;
    // A VACUUM that starts after this test waits for the merge lock before it touches a segment.
    const bool is_vacuuming = !pg::JobLock(index, Job::vacuum, pg::Wait::no).is_held();
    const Meta meta = read_meta(index);
    std::vector<SegmentRef> candidates;
    for (const SegmentRef& segment : meta.segments()) {
        if (!is_vacuuming || segment.data.generation >= meta.vacuum_horizon)
            candidates.push_back(segment);
    }
    std::vector<size_t> due = choose_merge(candidates, kInsertMergeRatio, kMaxInsertMergeSize);
    if (due.empty() && meta.segment_count >= kCrowded)
        due = choose_merge(candidates, kInsertMergeRatio,
                           meta.segment_count < 2 * kCrowded ? max_merge_size() : kLargestMergeSize);
    if (!due.empty())
        merge(index, heap, segments_at(candidates, due));
}

}  // namespace braid::bm25
