#include "bm25/log.h"
#include "bm25/merge.h"
#include "bm25/meta.h"
#include "bm25/reader.h"
#include "bm25/rows.h"
#include "bm25/verbs.h"

namespace braid::bm25 {
namespace {

void flush_and_merge(const index::NewRow& row, pg::Wait wait) {
    {
        const pg::JobLock flushing(row.index, Job::flush, wait);
        if (!flushing.is_held())
            return;
        // Another writer may just have done it.
        if (const Stamp stamp = read_meta(row.index).stamp; stamp.log_end - stamp.log_start < kLogFlushBytes)
            return;
        flush_log(row.index, row.heap);
    }
    merge_after_insert(row.index, row.heap);
}

void log_record(const index::NewRow& row, std::string_view record) {
    std::optional<uint64_t> log_size;
    while (!(log_size = append_to_log(row.index, row.heap, record)))
        flush_and_merge(row, pg::Wait::yes);
    if (*log_size >= kLogFlushBytes)
        flush_and_merge(row, pg::Wait::no);
}

}  // namespace

void insert(const index::NewRow& row) {
    const std::shared_ptr<IndexReader> reader = IndexReader::of(row.index);
    reader->note_insert(row.index);
    const auto store = [&](std::string_view bytes, bool is_null, text::Occurrences occurrences) {
        if (const auto record =
                text::make_record(reader->format(), bytes, is_null, occurrences, kMaxRecordBytes)) {
            log_record(row, *record);
            return;
        }
        {
            text::Inverter alone(reader->format());
            alone.add(bytes, is_null, occurrences);
            const pg::JobLock flushing(row.index, Job::flush, pg::Wait::yes);
            add_segment(row.index, row.heap, alone);
        }
        merge_after_insert(row.index, row.heap);
    };
    RowEncoder(row.index, reader->analysis())
        .encode(row.tid, row.value, row.is_null, row.filter_bytes, store);
}

}  // namespace braid::bm25
