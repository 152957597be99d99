// The pages of a bm25 index. README.md explains how they change.
#pragma once

#include <array>

#include "core/text/segment.h"
#include "pg/page.h"

namespace braid::bm25 {

inline constexpr uint8_t kFormatVersion = 1;
inline constexpr pg::PageType kMetaPage{0x30, kFormatVersion};
// The pending log's bytes from kBodySize times the page's generation.
inline constexpr pg::PageType kLogPage{0x31, kFormatVersion};
// kBodySize bytes of a file.
inline constexpr pg::PageType kDataPage{0x32, kFormatVersion};
// A blob: a file's size, in eight bytes, and then its blocks.
inline constexpr pg::PageType kDirectoryPage{0x33, kFormatVersion};

// An immutable byte string. Its pages carry its generation, which is never 0.
struct FileRef {
    uint32_t generation;
    BlockNumber directory;

    bool exists() const { return generation != 0; }
    bool operator==(const FileRef&) const = default;
};

struct SegmentRef {
    FileRef data;
    FileRef tombstones;
    uint32_t rows;   // live ones
    uint32_t bytes;  // the live rows' share
};

inline constexpr size_t kLogPages = 128 * 8192 / BLCKSZ;
inline constexpr uint64_t kLogCapacity = kLogPages * pg::kBodySize;
// An insert that finds this much in the log makes it a segment. A larger row becomes a segment at once.
inline constexpr uint64_t kLogFlushBytes = kLogCapacity / 2;
inline constexpr uint64_t kMaxRecordBytes = kLogCapacity / 4;
inline constexpr size_t kMaxSegments = (pg::kBodySize - 1536) / sizeof(SegmentRef);

// Equal for two readings of the metapage only if they show the same rows.
struct Stamp {
    uint64_t birth;  // random, to tell a rebuilt index from the one before
    uint64_t segment_changes;
    // The log is a ring, and these count every byte that was ever put in it.
    uint64_t log_start;
    uint64_t log_end;

    bool operator==(const Stamp&) const = default;
};

struct Meta {
    Stamp stamp;
    uint32_t next_generation;
    // While a VACUUM runs, the segments of earlier generations are its alone to change.
    uint32_t vacuum_horizon;
    uint32_t segment_count;
    text::RowFormat format;

    // The options that the terms were made with, which ALTER INDEX does not change.
    uint16_t stopwords;
    // A row was added while the configuration differed from analyzer_version, so changing it back is no cure.
    uint16_t has_mixed_terms;
    char language[32];
    char text_config[4 * NAMEDATALEN + 8];
    char field_weights[520];
    char analyzer_version[64];

    std::array<BlockNumber, kLogPages> log_blocks;
    std::array<SegmentRef, kMaxSegments> segment_slots;  // largest first

    // When VACUUM last retired segments for the sake of speed; 0 if it never has.
    uint64_t compacted_at;

    std::span<const SegmentRef> segments() const { return {segment_slots.data(), segment_count}; }
};
static_assert(sizeof(Meta) <= pg::kBodySize);

// A row's fixed bytes are its address and then its filter columns.
inline ItemPointerData tid_of(std::string_view row_bytes) {
    return text::load<ItemPointerData>(row_bytes.data());
}
inline const std::byte* filter_bytes_of(std::string_view row_bytes) {
    return reinterpret_cast<const std::byte*>(row_bytes.data()) + sizeof(ItemPointerData);
}

}  // namespace braid::bm25
