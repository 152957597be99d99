#include "bm25/log.h"

#include "bm25/meta.h"
#include "pg/space.h"
#include "pg/wal.h"

namespace braid::bm25 {

// The metapage stays locked throughout. Only the last WAL record moves the log's end, so a crash leaves no
// part of a record in the log.
std::optional<uint64_t> append_to_log(Relation index, Relation heap, std::string_view record) {
    const pg::LockedPage metapage = lock_meta(index, pg::Lock::exclusive);
    const Meta& meta = metapage.as<Meta>();
    const uint64_t start = meta.stamp.log_start;
    const uint64_t end = meta.stamp.log_end + record.size();
    if (end - (start - start % pg::kBodySize) > kLogCapacity)
        return std::nullopt;

    while (!record.empty()) {
        const uint64_t position = end - record.size();
        const uint64_t number = position / pg::kBodySize;
        const size_t offset = position % pg::kBodySize;
        const std::string_view part = record.substr(0, pg::kBodySize - offset);
        record.remove_prefix(part.size());

        const BlockNumber block = meta.log_blocks[number % kLogPages];
        if (block == pg::kMetaBlock)
            throw pg::corruption(index, "The pending log includes the metapage.");
        const pg::LockedPage page = block == InvalidBlockNumber
                                        ? pg::allocate_page(index, heap)
                                        : pg::lock_page(index, block, kLogPage, pg::Lock::exclusive);
        pg::PageEdit edit(index);
        Meta& changed = edit.modify(metapage).as<Meta>();
        changed.log_blocks[number % kLogPages] = page.block();
        if (record.empty())
            changed.stamp.log_end = end;
        if (offset > 0)
            page.expect_generation(static_cast<uint32_t>(number));
        const pg::MutablePage image =
            offset > 0 ? edit.modify(page) : edit.init(page, kLogPage, static_cast<uint32_t>(number), 0);
        image.resize_body(offset + part.size());
        std::memcpy(image.body().data() + offset, part.data(), part.size());
        edit.commit();
    }
    return end - start;
}

std::optional<std::string> read_log(Relation index, const Meta& meta, uint64_t start) {
    std::string records;
    records.reserve(meta.stamp.log_end - start);
    for (uint64_t position = start; position < meta.stamp.log_end; position = start + records.size()) {
        const uint64_t number = position / pg::kBodySize;
        const size_t offset = position % pg::kBodySize;
        const size_t size = std::min<uint64_t>(pg::kBodySize - offset, meta.stamp.log_end - position);
        pg::LockedPage page = pg::lock_page(index, meta.log_blocks[number % kLogPages], kLogPage);
        if (page.tag().generation != static_cast<uint32_t>(number) || page.body().size() < offset + size) {
            page.release();
            if (read_meta(index).stamp.log_start > position)
                return std::nullopt;
            throw pg::corruption(index,
                                 strformat("Block %u is out of place in the pending log.", page.block()));
        }
        records += text::bytes_of(page.body().subspan(offset, size));
    }
    return records;
}

void truncate_log(Meta& meta, uint64_t end) {
    // An empty log starts again at the ring's first page, so that a quiet index uses only a few.
    if (end == meta.stamp.log_end)
        end = meta.stamp.log_end = (end + kLogCapacity - 1) / kLogCapacity * kLogCapacity;
    meta.stamp.log_start = end;
}

}  // namespace braid::bm25
