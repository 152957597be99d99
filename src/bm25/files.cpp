#include "bm25/files.h"

#include "pg/blob.h"
#include "pg/peek.h"
#include "pg/space.h"

namespace braid::bm25 {
namespace {

struct Directory {
    uint64_t size = 0;
    std::vector<BlockNumber> blocks;
};

Directory read_directory(Relation index, FileRef file, std::vector<BlockNumber>* own_blocks = nullptr) {
    const std::vector<std::byte> bytes =
        pg::read_blob(index, file.directory, kDirectoryPage, file.generation, own_blocks);
    text::Decoder rest(text::bytes_of<std::byte>(bytes));
    Directory directory{rest.get<uint64_t>(), {}};
    while (!rest.done())
        directory.blocks.push_back(rest.get<BlockNumber>());
    if (directory.size > UINT32_MAX ||
        (directory.size + pg::kBodySize - 1) / pg::kBodySize != directory.blocks.size())
        throw pg::corruption(index, strformat("The directory at block %u is not valid.", file.directory));
    return directory;
}

// Copies from a page under its lock, so no pin outlives a call.
class PagedFile final : public text::Source {
public:
    PagedFile(IndexHandle index, FileRef file)
        : index_(std::move(index)),
          generation_(file.generation),
          directory_(read_directory(*index_, file)),
          recent_(directory_.blocks.size(), InvalidBuffer) {}

    size_t size() const override { return directory_.size; }

    void copy(size_t offset, std::span<char> out) const override {
        while (!out.empty()) {
            const size_t number = offset / pg::kBodySize;
            const size_t start = offset % pg::kBodySize;
            const size_t size = std::min(out.size(), pg::kBodySize - start);
            const pg::LockedPage page = pg::lock_page(*index_, directory_.blocks[number], kDataPage,
                                                      pg::Lock::share, recent_[number]);
            page.expect_generation(generation_);
            if (page.tag().label != number || page.body().size() < start + size)
                throw pg::corruption(*index_,
                                     strformat("Block %u is out of place in its segment.", page.block()));
            recent_[number] = page.buffer();
            std::memcpy(out.data(), page.body().data() + start, size);
            out = out.subspan(size);
            offset += size;
        }
    }

    void expect(size_t offset, size_t size) const override {
        const size_t number = offset / pg::kBodySize;
        if (number >= recent_.size() || recent_[number] <= InvalidBuffer)
            return;
        const size_t start = offset % pg::kBodySize;
        const std::byte* page = pg::BufferPeek::page(recent_[number]);
        pg::BufferPeek::prefetch_header(recent_[number]);
        prefetch(page);
        prefetch(page + pg::kBodyOffset + start, std::min(size, pg::kBodySize - start));
    }

private:
    IndexHandle index_;
    uint32_t generation_;
    Directory directory_;
    mutable std::vector<Buffer> recent_;
};

}  // namespace

void FileWriter::write(std::string_view bytes) {
    size_ += bytes.size();
    while (!bytes.empty()) {
        const std::string_view part = bytes.substr(0, pg::kBodySize - unwritten_.size());
        bytes.remove_prefix(part.size());
        unwritten_ += part;
        if (unwritten_.size() == pg::kBodySize)
            write_page();
    }
}

void FileWriter::write_page() {
    check_interrupts();
    const pg::LockedPage page = pg::new_page(index_, heap_, logging_);
    pg::PageEdit edit(index_, logging_);
    const pg::MutablePage image = edit.init(page, kDataPage, generation_, unwritten_.size());
    image.tag().label = static_cast<uint32_t>(blocks_.size());
    std::memcpy(image.body().data(), unwritten_.data(), unwritten_.size());
    edit.commit();
    blocks_.push_back(page.block());
    unwritten_.clear();
}

FileRef FileWriter::finish() {
    if (!unwritten_.empty())
        write_page();
    std::string directory;
    text::put(directory, size_);
    directory += text::bytes_of<BlockNumber>(blocks_);
    return {generation_, pg::write_blob(index_, heap_, kDirectoryPage, generation_,
                                        std::as_bytes(std::span(directory)), logging_)};
}

SegmentRef FileWriter::finish_segment(size_t rows) {
    return {finish(), {}, static_cast<uint32_t>(rows), static_cast<uint32_t>(size_)};
}

std::unique_ptr<const text::Source> open_file(IndexHandle index, FileRef file) {
    return std::make_unique<PagedFile>(std::move(index), file);
}

text::LiveSegment open_segment(const IndexHandle& index, const SegmentRef& segment, text::RowFormat format,
                               const text::LiveSegment* before) {
    text::LiveSegment opened;
    opened.segment =
        before != nullptr ? before->segment : std::make_shared<text::Segment>(open_file(index, segment.data));
    opened.dead = segment.tombstones.exists() ? std::make_shared<text::Tombstones>(
                                                    *opened.segment, open_file(index, segment.tombstones))
                                              : std::make_shared<text::Tombstones>();
    if (opened.segment->format() != format ||
        opened.segment->doc_count() - opened.dead->totals().count != segment.rows)
        throw pg::corruption(*index, strformat("Segment %u differs from what the metapage says of it.",
                                               segment.data.generation));
    return opened;
}

std::vector<BlockNumber> blocks_of(Relation index, FileRef file) {
    std::vector<BlockNumber> blocks;
    if (file.exists()) {
        const Directory directory = read_directory(index, file, &blocks);
        blocks.insert(blocks.end(), directory.blocks.begin(), directory.blocks.end());
    }
    return blocks;
}

void retire_file(Relation index, FileRef file) {
    pg::retire_pages(index, blocks_of(index, file));
}

}  // namespace braid::bm25
