// The dead rows of a segment, and what they take from its statistics.
//
//   header | one bit for each doc | (offset of a term's postings, its dead rows), in order
#pragma once

#include "core/text/segment.h"

namespace braid::text {

// Reads all of the segment's postings.
void write_tombstones(const Segment& segment, const DocSet& dead, Sink& sink);

class Tombstones {
public:
    struct Header {
        uint32_t version;
        Doc count;
        Doc null_count;
        uint32_t term_count;
        uint64_t total_length;
    };

    // No row is dead.
    Tombstones() = default;
    Tombstones(const Segment& segment, std::unique_ptr<const Source> source);

    const Header& totals() const { return header_; }
    // Default-constructed if no row is dead.
    const DocSet& docs() const { return docs_; }
    bool contains(Doc doc) const { return header_.count > 0 && docs_.contains(doc); }
    // How many of the term's rows are dead.
    uint32_t count_of(const TermInfo& term) const;

private:
    std::unique_ptr<const Source> source_;
    Header header_{};
    DocSet docs_;
};

}  // namespace braid::text
