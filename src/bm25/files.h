// Segments and their tombstones, as immutable files of index pages.
#pragma once

#include "bm25/format.h"
#include "core/text/corpus.h"
#include "pg/wal.h"

namespace braid::bm25 {

// A file may stay open longer than its index does. Whoever reads it first puts the open index here.
using IndexHandle = std::shared_ptr<Relation>;

class FileWriter final : public text::Sink {
public:
    FileWriter(Relation index, Relation heap, uint32_t generation,
               pg::Logging logging = pg::Logging::immediate)
        : index_(index), heap_(heap), generation_(generation), logging_(logging) {}

    void write(std::string_view bytes) override;
    // Until the metapage names it, the file is garbage that the next VACUUM collects.
    FileRef finish();
    SegmentRef finish_segment(size_t rows);

private:
    void write_page();

    Relation index_;
    Relation heap_;
    uint32_t generation_;
    pg::Logging logging_;
    std::string unwritten_;
    uint64_t size_ = 0;
    std::vector<BlockNumber> blocks_;
};

std::unique_ptr<const text::Source> open_file(IndexHandle index, FileRef file);
// Takes what it can from `before`, the same segment with older tombstones, if that is given.
text::LiveSegment open_segment(const IndexHandle& index, const SegmentRef& segment, text::RowFormat format,
                               const text::LiveSegment* before = nullptr);

// The directory's included; none if the file does not exist.
std::vector<BlockNumber> blocks_of(Relation index, FileRef file);
// Call once the metapage no longer names the file.
void retire_file(Relation index, FileRef file);

}  // namespace braid::bm25
