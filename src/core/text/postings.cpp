#include "core/text/postings.h"

#include <numeric>
#include <utility>

#include "core/error.h"

namespace braid::text {
namespace {

constexpr size_t kReadAhead = 2048;
// More than any row of an allowed size can have.
constexpr uint64_t kMaxDecodedPositions = 1 << 29;

}  // namespace

uint32_t Output::offset() const {
    if (flushed_ + buffer_.size() > UINT32_MAX)
        throw Error(kLimitExceeded, "a bm25 segment cannot be larger than 4 GB");
    return static_cast<uint32_t>(flushed_ + buffer_.size());
}

void Output::flush() {
    check_interrupts();
    sink_.write(buffer_);
    flushed_ += buffer_.size();
    buffer_.clear();
}

void PostingsWriter::write_block() {
    if (summaries_.empty())
        info_ = {out_.offset()};
    if (is_weighted_)
        put_packed(out_.buffer(), {counts_.data(), waiting_});
    put_packed(out_.buffer(), gaps_);
    out_.flush_if_full();

    docs_.push_back(static_cast<char>(waiting_ - 1));
    put_packed(docs_, {doc_gaps_.data(), waiting_});
    put_packed(docs_, {frequencies_.data(), waiting_});

    const uint32_t max_frequency =
        *std::max_element(frequencies_.begin(), frequencies_.begin() + waiting_) + 1;
    info_.positions_size = out_.offset() - info_.offset;
    info_.doc_count += std::exchange(waiting_, 0);
    summaries_.push_back(
        {next_doc_ - 1, max_frequency, static_cast<uint32_t>(docs_.size()), info_.positions_size});
    gaps_.clear();
}

TermInfo PostingsWriter::finish() {
    write_block();
    info_.has_summaries = summaries_.size() > 1;
    if (info_.has_summaries) {
        put(out_.buffer(), static_cast<uint32_t>(summaries_.size()));
        out_.buffer() += bytes_of<BlockSummary>(summaries_);
    }
    out_.buffer() += docs_;
    info_.docs_size = out_.offset() - info_.offset - info_.positions_size;
    out_.flush_if_full();
    summaries_.clear();
    docs_.clear();
    next_doc_ = 0;
    return info_;
}

Postings::Postings(const Source& source, Doc doc_limit, bool is_weighted, size_t read_ahead)
    : doc_limit_(doc_limit),
      is_weighted_(is_weighted),
      reads_past_term_(read_ahead > 0),
      docs_reader_(source, std::max(read_ahead, kReadAhead)),
      positions_reader_(source, std::max(read_ahead, kReadAhead)) {}

void Postings::open(const TermInfo& info) {
    info_ = info;
    wanted_until_ = reads_past_term_ ? SIZE_MAX : info.end();
    docs_offset_ = size_t{info.offset} + info.positions_size;
    bounding_block_ = block_ = 0;
    size_ = at_ = last_decoded_ = 0;
    summaries_.clear();
    if (info.doc_count == 0)
        return;
    if (info.has_summaries) {
        const size_t count =
            load<uint32_t>(docs_reader_.view(docs_offset_, sizeof(uint32_t), wanted_until_).data());
        const std::string_view bytes =
            docs_reader_.view(docs_offset_ + sizeof(uint32_t), count * sizeof(BlockSummary), wanted_until_);
        summaries_.resize(count);
        std::copy(bytes.begin(), bytes.end(), reinterpret_cast<char*>(summaries_.data()));
        docs_offset_ += sizeof(uint32_t) + bytes.size();
        return;
    }
    decode(docs_reader_.view(docs_offset_, info.docs_size, wanted_until_), 0);
    uint32_t max_frequency = 0;
    for (uint32_t at = 0; at < size_; ++at)
        max_frequency = std::max(max_frequency, frequencies_[at] + 1);
    summaries_.push_back({last_decoded_, max_frequency, info.docs_size, info.positions_size});
}

void Postings::decode(std::string_view bytes, Doc first) {
    Decoder block(bytes);
    const uint32_t size = block.get<uint8_t>() % kBlockSize + 1;
    const uint64_t last = Packed(block, size).add_up(first, docs_.data());
    if (last >= doc_limit_)
        damaged("A posting names a row that its segment lacks.");
    frequencies_ = Packed(block, size);
    std::fill(docs_.begin() + size, docs_.end(), kNoDoc);
    size_ = size;
    last_decoded_ = static_cast<Doc>(last);
    has_positions_ = false;
}

bool Postings::decode_block_of(Doc target, uint32_t min_frequency, Doc end) {
    size_t block = std::max(block_, bounding_block_);
    for (; block < summaries_.size(); ++block) {
        const BlockSummary& summary = summaries_[block];
        if (summary.last_doc >= target && summary.max_frequency >= min_frequency)
            break;
        if (summary.last_doc >= end)
            return false;
    }
    if (block == summaries_.size())
        return false;
    const uint32_t start = block > 0 ? summaries_[block - 1].docs_end : 0;
    decode(docs_reader_.view(docs_offset_ + start, summaries_[block].docs_end - start, wanted_until_),
           block > 0 ? summaries_[block - 1].last_doc + 1 : 0);
    if (last_decoded_ != summaries_[block].last_doc ||
        (block > 0 && summaries_[block - 1].last_doc >= last_decoded_))
        damaged("A block of postings differs from its summary.");
    block_ = block;
    return true;
}

size_t Postings::read(Doc begin, Doc end, uint32_t min_frequency, Doc* docs, uint32_t* frequencies) {
    size_t count = 0;
    for (; begin < end; begin = last_decoded_ + 1) {
        if ((begin > last_decoded_ || size_ == 0) && !decode_block_of(begin, min_frequency, end))
            break;
        const uint32_t first = docs_[0] < begin ? place_of(begin) : 0;
        const uint32_t size = (last_decoded_ < end ? size_ : place_of(end)) - first;
        std::array<uint32_t, kBlockSize> all;
        frequencies_.unpack_plus_one(all.data());
        std::copy_n(&docs_[first], size, docs + count);
        std::copy_n(&all[first], size, frequencies + count);
        count += size;
    }
    return count;
}

void Postings::probe(std::span<const Doc> docs, uint32_t* frequencies) {
    size_t i = 0;
    while (i < docs.size() && seek(docs[i]) != kNoDoc) {
        frequencies[i] = docs_[at_] == docs[i] ? frequency() : 0;
        ++i;
        const Packed found = frequencies_;
        for (const Doc last = last_decoded_; i < docs.size() && docs[i] <= last; ++i) {
            const uint32_t at = place_of(docs[i]);
            frequencies[i] = (found[at] + 1) & -static_cast<uint32_t>(docs_[at] == docs[i]);
        }
    }
    std::fill(frequencies + i, frequencies + docs.size(), 0);
}

uint32_t Postings::max_frequency(Doc begin, Doc end) {
    while (bounding_block_ < summaries_.size() && summaries_[bounding_block_].last_doc < begin)
        ++bounding_block_;
    uint32_t most = 0;
    for (size_t block = bounding_block_; block < summaries_.size(); ++block) {
        most = std::max(most, summaries_[block].max_frequency);
        if (summaries_[block].last_doc >= end - 1)
            break;
    }
    return most;
}

void Postings::find_positions() {
    const uint32_t start = block_ > 0 ? summaries_[block_ - 1].positions_end : 0;
    Decoder bytes(positions_reader_.view(size_t{info_.offset} + start,
                                         summaries_[block_].positions_end - start, wanted_until_));
    const Packed counts = is_weighted_ ? Packed(bytes, size_) : frequencies_;
    gap_starts_[0] = 0;
    if (counts.add_up(1, &gap_starts_[1]) > kMaxDecodedPositions)
        damaged("A block of postings has too many positions.");
    gaps_ = Packed(bytes, gap_starts_[size_]);
    has_positions_ = true;
}

std::span<const uint32_t> Postings::position_gaps() {
    if (!has_positions_)
        find_positions();
    const uint32_t first = gap_starts_[at_];
    const uint32_t count = gap_starts_[at_ + 1] - first;
    if (positions_.size() < count)
        positions_.resize(count);
    for (uint32_t i = 0; i < count; ++i)
        positions_[i] = gaps_[first + i];
    return {positions_.data(), count};
}

std::span<const uint32_t> Postings::positions() {
    const std::span<const uint32_t> gaps = position_gaps();
    std::partial_sum(gaps.begin(), gaps.end(), positions_.begin());
    return gaps;
}

}  // namespace braid::text
