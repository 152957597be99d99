// An immutable inverted index of some rows, in one byte string.
//
//   each row's fixed bytes | postings of 32 terms, their dictionary block | ... | block index | runs | footer
//
// Docs are numbered in order of length, with NULL texts first. So lengths take one entry for each distinct
// value, neighbouring docs have nearly the same length, which makes bounds on their scores tight, and a
// search meets the short rows, which score highest, first.
#pragma once

#include "core/base/function_ref.h"
#include "core/text/postings.h"
#include "core/text/query.h"

namespace braid::text {

inline constexpr uint32_t kSegmentVersion = 1;

// What all the segments of an index share.
struct RowFormat {
    uint32_t width = 0;  // of the host's bytes for each row
    uint32_t is_weighted = 0;

    bool operator==(const RowFormat&) const = default;
};

// A row's length, or this for a NULL text.
inline constexpr int32_t kNullLength = -1;

// The docs from the end of the run before, which all have this length.
struct Run {
    Doc end;
    int32_t length;
};

struct SegmentFooter {
    uint32_t version;
    RowFormat format;
    uint32_t index_offset;
    uint32_t runs_offset;
    uint32_t term_count;
};

// Takes all the rows, in order of length, and then the terms, in order of their bytes.
class SegmentWriter {
public:
    SegmentWriter(Sink& sink, RowFormat format);

    void add_row(int32_t length, std::string_view bytes);
    PostingsWriter& postings() { return postings_; }
    // Names the postings added since the last call. A term with none is left out.
    void finish_term(std::string_view term);
    void finish();

private:
    void write_dictionary_block();

    Output out_;
    PostingsWriter postings_;
    SegmentFooter footer_;
    std::vector<Run> runs_;
    std::string block_;
    std::string last_term_;
    std::string index_;
};

class Segment {
public:
    explicit Segment(std::unique_ptr<const Source> source);

    const Source& source() const { return *source_; }
    RowFormat format() const { return footer_.format; }
    uint32_t term_count() const { return footer_.term_count; }
    Doc doc_count() const { return runs_.empty() ? 0 : runs_.back().end; }
    Doc null_count() const { return !runs_.empty() && runs_[0].length == kNullLength ? runs_[0].end : 0; }
    uint64_t total_length() const { return total_length_; }
    std::span<const Run> runs() const { return runs_; }

    // Its doc_count is 0 if the segment lacks the term.
    TermInfo find(std::string_view term) const;
    // The same for several terms, whose reads overlap. It also starts to load their postings.
    // The result is valid until the next call, which costs little if it is for the same terms: a query is
    // counted, and then run.
    const std::vector<TermInfo>& find_all(const std::vector<QueryTerm>& terms) const;
    // A cursor that is to take every term in turn should read ahead, past each term's end.
    Postings postings(size_t read_ahead = 0) const {
        return {*source_, doc_count(), footer_.format.is_weighted != 0, read_ahead};
    }

private:
    friend class TermCursor;

    struct DictionaryBlock {
        uint32_t term_offset;  // of its first term, in index_
        uint32_t offset;
        uint32_t size;
    };

    std::string_view first_term(const DictionaryBlock& block) const {
        return {&index_[block.term_offset] + 1, static_cast<uint8_t>(index_[block.term_offset])};
    }
    // The only block that can hold the term.
    size_t block_of(std::string_view term) const;
    TermInfo find_in(size_t block, std::string_view term) const;

    std::unique_ptr<const Source> source_;
    SegmentFooter footer_{};
    std::vector<Run> runs_;
    uint64_t total_length_ = 0;
    std::string index_;
    std::vector<DictionaryBlock> blocks_;
    // The first eight bytes of each block's first term, as a number: most of a lookup touches only these.
    std::vector<uint64_t> block_keys_;

    mutable std::vector<QueryTerm> last_terms_;
    mutable std::vector<TermInfo> last_found_;
};

// The terms of a segment in order, from the first that is not below `from`.
class TermCursor {
public:
    explicit TermCursor(const Segment& segment, std::string_view from = {})
        : TermCursor(segment, from, segment.block_of(from)) {}

    bool done() const { return is_done_; }
    void next();
    std::string_view term() const { return {term_.data(), term_size_}; }
    const TermInfo& info() const { return info_; }

private:
    friend class Segment;

    TermCursor(const Segment& segment, std::string_view from, size_t block);
    bool is_before(std::string_view other, uint64_t other_key) const;

    const Segment* segment_;
    Reader reader_;
    size_t next_block_;
    Decoder entries_{{}};
    bool is_done_ = false;
    size_t term_size_ = 0;
    std::array<char, 2 * 256 + sizeof(uint64_t)> term_;
    TermInfo info_;
};

// The host's bytes of one row after another.
class RowCursor {
public:
    RowCursor(const Segment& segment, size_t read_ahead)
        : reader_(segment.source(), read_ahead), width_(segment.format().width) {}

    std::string_view operator[](Doc doc) { return reader_.view(doc * width_, width_); }
    void expect(Doc doc) const { reader_.source().expect(doc * width_, width_); }

private:
    Reader reader_;
    size_t width_;
};

// Raises an error unless the terms are in order, and the postings agree with their summaries and with the
// rows' lengths.
void verify_segment(const Segment& segment);

// A label is a term that is no part of the text, such as a filter column's value. It adds nothing to a
// length.
inline constexpr char kLabelMark = '\0';

}  // namespace braid::text
