// One term's rows, frequencies and positions, in blocks.
//
//   positions of each block | [block count, BlockSummary of each block] | docs and frequencies of each block
//
// Positions come first so that a writer need not hold them. A list of one block has no summary.
#pragma once

#include <array>

#include "core/text/doc_set.h"
#include "core/text/file.h"

namespace braid::text {

inline constexpr uint32_t kBlockSize = 128;

struct TermInfo {
    uint32_t offset = 0;
    uint32_t positions_size = 0;
    uint32_t docs_size = 0;
    uint32_t doc_count = 0;
    bool has_summaries = false;

    size_t end() const { return size_t{offset} + positions_size + docs_size; }
};

// The ends count from the start of their part of the list.
struct BlockSummary {
    Doc last_doc;
    uint32_t max_frequency;
    uint32_t docs_end;
    uint32_t positions_end;
};

// Buffers what goes to a sink, and counts it.
class Output {
public:
    explicit Output(Sink& sink) : sink_(sink) {}

    std::string& buffer() { return buffer_; }
    // Raises an error if the offset does not fit.
    uint32_t offset() const;
    void flush_if_full() {
        if (buffer_.size() >= 1 << 16)
            flush();
    }
    void flush();

private:
    Sink& sink_;
    std::string buffer_;
    size_t flushed_ = 0;
};

class PostingsWriter {
public:
    // In a weighted list a frequency need not be the number of positions, so that number is stored too.
    PostingsWriter(Output& out, bool is_weighted) : out_(out), is_weighted_(is_weighted) {}

    // Docs come in ascending order. `gaps` are the differences between positions, counting from 0.
    void add(Doc doc, uint32_t frequency, std::span<const uint32_t> gaps) {
        if (waiting_ == kBlockSize || gaps_.size() > kMaxBlockPositions) [[unlikely]]
            write_block();
        doc_gaps_[waiting_] = doc - next_doc_;
        frequencies_[waiting_] = frequency - 1;
        counts_[waiting_++] = static_cast<uint32_t>(gaps.size() - 1);
        next_doc_ = doc + 1;
        for (const uint32_t gap : gaps)
            gaps_.push_back(gap);
    }
    bool is_empty() const { return waiting_ == 0; }
    // Ends a list that is not empty, and starts the next.
    TermInfo finish();

private:
    // Bounds the memory that a block of huge rows takes.
    static constexpr size_t kMaxBlockPositions = 1 << 16;

    void write_block();

    Output& out_;
    bool is_weighted_;
    TermInfo info_;
    Doc next_doc_ = 0;
    uint32_t waiting_ = 0;
    std::array<uint32_t, kBlockSize> doc_gaps_{};
    std::array<uint32_t, kBlockSize> frequencies_{};
    std::array<uint32_t, kBlockSize> counts_{};
    std::vector<uint32_t> gaps_;
    std::vector<BlockSummary> summaries_;
    std::string docs_;
};

// A cursor that only moves forward, and decodes only the blocks that it stops in.
class Postings {
public:
    // No doc of the list may be `doc_limit` or more.
    Postings(const Source& source, Doc doc_limit, bool is_weighted, size_t read_ahead = 0);
    void open(const TermInfo& info);

    uint32_t doc_count() const { return info_.doc_count; }

    // Moves to the first doc that is not below `target`, and returns it, or kNoDoc.
    Doc seek(Doc target) {
        if (target > last_decoded_ || size_ == 0) [[unlikely]] {
            if (!decode_block_of(target, 0))
                return kNoDoc;
        }
        at_ = place_of(target);
        return docs_[at_];
    }
    Doc next() { return ++at_ < size_ ? docs_[at_] : seek(last_decoded_ + 1); }

    // Of the current doc. The spans are valid until the cursor moves.
    uint32_t frequency() const { return frequencies_[at_] + 1; }
    std::span<const uint32_t> position_gaps();
    std::span<const uint32_t> positions();

    // Copies out the postings in [begin, end), and returns how many. It may leave out those whose frequency
    // is below `min_frequency`.
    size_t read(Doc begin, Doc end, uint32_t min_frequency, Doc* docs, uint32_t* frequencies);
    // Gives the frequency of each of `docs`, which are in order, or 0 if the list lacks it.
    void probe(std::span<const Doc> docs, uint32_t* frequencies);

    // Calls `visit(doc, frequency)` for the whole list, which has just been opened.
    template <class Visit>
    void visit(Visit visit) {
        for (Doc doc = seek(0); doc != kNoDoc; doc = seek(last_decoded_ + 1)) {
            for (uint32_t at = 0; at < size_; ++at)
                visit(docs_[at], frequencies_[at] + 1);
        }
    }

    // No doc in [begin, end) has a higher frequency; 0 only if there is none. Does not move the cursor.
    uint32_t max_frequency(Doc begin, Doc end);

private:
    // The first place in the decoded block whose doc is not below `target`; there must be one. Searching the
    // whole block has no branch to mispredict, and needs nothing of the search before.
    uint32_t place_of(Doc target) const {
        uint32_t at = 0;
#pragma GCC unroll 8
        for (uint32_t step = kBlockSize / 2; step > 0; step /= 2)
            at += step & -static_cast<uint32_t>(docs_[at + step - 1] < target);
        return at;
    }

    // Skips the blocks that end before `target`, or hold no frequency of `min_frequency` and end before
    // `end`.
    bool decode_block_of(Doc target, uint32_t min_frequency, Doc end = kNoDoc);
    void decode(std::string_view bytes, Doc first);
    void find_positions();

    Doc doc_limit_;
    bool is_weighted_;
    bool reads_past_term_;
    TermInfo info_;
    size_t wanted_until_ = 0;
    Reader docs_reader_;
    Reader positions_reader_;
    size_t docs_offset_ = 0;
    std::vector<BlockSummary> summaries_;
    size_t bounding_block_ = 0;

    // The decoded block, padded with kNoDoc.
    size_t block_ = 0;
    uint32_t size_ = 0;
    uint32_t at_ = 0;
    Doc last_decoded_ = 0;
    Packed frequencies_;
    std::array<Doc, kBlockSize> docs_;

    bool has_positions_ = false;
    Packed gaps_;
    std::array<uint32_t, kBlockSize + 1> gap_starts_;
    std::vector<uint32_t> positions_;
};

}  // namespace braid::text
