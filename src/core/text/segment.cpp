#include "core/text/segment.h"

#include "core/error.h"

namespace braid::text {
namespace {

constexpr uint32_t kTermsPerBlock = 32;

}  // namespace

SegmentWriter::SegmentWriter(Sink& sink, RowFormat format)
    : out_(sink), postings_(out_, format.is_weighted != 0), footer_{kSegmentVersion, format, 0, 0, 0} {}

void SegmentWriter::add_row(int32_t length, std::string_view bytes) {
    if (runs_.empty() || runs_.back().length != length)
        runs_.push_back({runs_.empty() ? 0 : runs_.back().end, length});
    ++runs_.back().end;
    out_.buffer() += bytes;
    out_.flush_if_full();
}

// A block is the offset of its first postings, and then for each term: how many bytes it shares with the one
// before, the rest, and the sizes of its postings.
void SegmentWriter::finish_term(std::string_view term) {
    if (postings_.is_empty())
        return;
    const TermInfo info = postings_.finish();
    if (block_.empty()) {
        put(block_, info.offset);
        index_.push_back(static_cast<char>(term.size()));
        index_ += term;
        last_term_.clear();
    }
    const auto shared = static_cast<size_t>(
        std::mismatch(term.begin(), term.end(), last_term_.begin(), last_term_.end()).first - term.begin());
    block_.push_back(static_cast<char>(shared));
    block_.push_back(static_cast<char>(term.size() - shared));
    block_ += term.substr(shared);
    put_varint(block_, uint64_t{info.doc_count} << 1 | (info.has_summaries ? 1 : 0));
    put_varint(block_, info.positions_size);
    put_varint(block_, info.docs_size);
    last_term_ = term;
    if (++footer_.term_count % kTermsPerBlock == 0)
        write_dictionary_block();
}

void SegmentWriter::write_dictionary_block() {
    put(index_, out_.offset());
    put(index_, static_cast<uint16_t>(block_.size()));
    out_.buffer() += block_;
    block_.clear();
}

void SegmentWriter::finish() {
    if (!block_.empty())
        write_dictionary_block();
    footer_.index_offset = out_.offset();
    out_.buffer() += index_;
    footer_.runs_offset = out_.offset();
    out_.buffer() += bytes_of<Run>(runs_);
    put(out_.buffer(), footer_);
    out_.flush();
}

Segment::Segment(std::unique_ptr<const Source> source) : source_(std::move(source)) {
    const size_t end = source_->size() - sizeof footer_;
    footer_ = source_->get<SegmentFooter>(end);
    if (footer_.version != kSegmentVersion || footer_.index_offset > footer_.runs_offset ||
        footer_.runs_offset > end || footer_.format.width == 0)
        damaged("A segment's footer is not valid.");

    runs_.resize((end - footer_.runs_offset) / sizeof(Run));
    source_->read(footer_.runs_offset, {reinterpret_cast<char*>(runs_.data()), runs_.size() * sizeof(Run)});
    Run before{0, kNullLength - 1};
    for (const Run& run : runs_) {
        if (run.end <= before.end || run.length <= before.length ||
            uint64_t{run.end} * footer_.format.width > footer_.index_offset)
            damaged("A segment's lengths are out of order.");
        total_length_ += uint64_t{run.end - before.end} * std::max(run.length, 0);
        before = run;
    }

    index_.resize(footer_.runs_offset - footer_.index_offset);
    source_->read(footer_.index_offset, index_);
    for (Decoder entries(index_); !entries.done();) {
        const auto term_offset = static_cast<uint32_t>(entries.rest().data() - index_.data());
        block_keys_.push_back(sort_key(entries.bytes(entries.get<uint8_t>())));
        blocks_.push_back({term_offset, entries.get<uint32_t>(), entries.get<uint16_t>()});
    }
}

size_t Segment::block_of(std::string_view term) const {
    const uint64_t key = sort_key(term);
    const auto high = std::upper_bound(block_keys_.begin(), block_keys_.end(), key);
    const auto low = high != block_keys_.begin() && high[-1] == key
                         ? std::lower_bound(block_keys_.begin(), high, key)
                         : high;
    const auto after = std::partition_point(
        blocks_.begin() + (low - block_keys_.begin()), blocks_.begin() + (high - block_keys_.begin()),
        [&](const DictionaryBlock& block) { return first_term(block) <= term; });
    return std::max<size_t>(after - blocks_.begin(), 1) - 1;
}

TermInfo Segment::find_in(size_t block, std::string_view term) const {
    const TermCursor cursor(*this, term, block);
    return !cursor.done() && cursor.term() == term ? cursor.info() : TermInfo{};
}

TermInfo Segment::find(std::string_view term) const {
    return find_in(block_of(term), term);
}

const std::vector<TermInfo>& Segment::find_all(const std::vector<QueryTerm>& terms) const {
    constexpr size_t kExpectedBytes = 512;
    constexpr size_t kGroup = 32;
    if (!terms.empty() && terms == last_terms_)
        return last_found_;
    last_terms_.clear();
    last_found_.assign(terms.size(), {});
    for (size_t first = 0; first < terms.size() && !blocks_.empty(); first += kGroup) {
        check_interrupts();
        const size_t count = std::min(kGroup, terms.size() - first);
        std::array<size_t, kGroup> blocks;
        for (size_t i = 0; i < count; ++i) {
            blocks[i] = block_of(terms[first + i].text);
            source_->expect(blocks_[blocks[i]].offset, blocks_[blocks[i]].size);
        }
        for (size_t i = 0; i < count; ++i) {
            const TermInfo& found = last_found_[first + i] = find_in(blocks[i], terms[first + i].text);
            source_->expect(size_t{found.offset} + found.positions_size,
                            std::min<size_t>(found.docs_size, kExpectedBytes));
        }
    }
    if (terms.size() <= kGroup)
        last_terms_ = terms;
    return last_found_;
}

TermCursor::TermCursor(const Segment& segment, std::string_view from, size_t block)
    : segment_(&segment), reader_(segment.source(), 0), next_block_(block) {
    const uint64_t key = sort_key(from);
    do
        next();
    while (!is_done_ && is_before(from, key));
}

// The first eight bytes nearly always decide, with no call to memcmp.
bool TermCursor::is_before(std::string_view other, uint64_t other_key) const {
    const uint64_t key = __builtin_bswap64(load<uint64_t>(term_.data())) &
                         (term_size_ < 8 ? ~(~uint64_t{0} >> 8 * term_size_) : ~uint64_t{0});
    return key != other_key ? key < other_key : term() < other;
}

void TermCursor::next() {
    if (entries_.done()) {
        is_done_ = next_block_ >= segment_->blocks_.size();
        if (is_done_)
            return;
        const Segment::DictionaryBlock& block = segment_->blocks_[next_block_++];
        entries_ = Decoder(reader_.view(block.offset, block.size));
        info_ = {entries_.get<uint32_t>()};
        term_size_ = 0;
    }
    const size_t shared = entries_.get<uint8_t>();
    const std::string_view rest = entries_.bytes(entries_.get<uint8_t>());
    if (shared > term_size_)
        damaged("A term shares more bytes than the one before it has.");
    // Whole words, since the reader's buffer has slack and most terms add only a few bytes.
    for (size_t at = 0; at < rest.size(); at += sizeof(uint64_t))
        std::memcpy(&term_[shared + at], rest.data() + at, sizeof(uint64_t));
    term_size_ = shared + rest.size();

    info_.offset = static_cast<uint32_t>(info_.end());
    const uint64_t count_and_flag = entries_.varint();
    info_.doc_count = static_cast<uint32_t>(count_and_flag >> 1);
    info_.has_summaries = (count_and_flag & 1) != 0;
    info_.positions_size = static_cast<uint32_t>(entries_.varint());
    info_.docs_size = static_cast<uint32_t>(entries_.varint());
    if (info_.doc_count > segment_->doc_count())
        damaged("A term is in more rows than its segment has.");
}

void verify_segment(const Segment& segment) {
    std::vector<uint32_t> lengths(segment.doc_count());
    Postings postings = segment.postings(kScanReadAhead);
    std::string last_term;
    uint32_t term_count = 0;
    for (TermCursor terms(segment); !terms.done(); terms.next(), ++term_count) {
        check_interrupts();
        if (terms.term() <= last_term || segment.find(terms.term()).offset != terms.info().offset)
            damaged("A segment's terms are out of order.");
        last_term = terms.term();
        postings.open(terms.info());
        uint32_t doc_count = 0;
        for (Doc doc = postings.seek(0); doc != kNoDoc; doc = postings.next(), ++doc_count) {
            if (postings.frequency() > postings.max_frequency(doc, doc + 1) || postings.positions().empty())
                damaged("A posting exceeds its block's bound.");
            lengths[doc] += last_term[0] == kLabelMark ? 0 : postings.frequency();
        }
        if (doc_count != terms.info().doc_count)
            damaged("A term's count of rows is wrong.");
    }
    if (term_count != segment.term_count())
        damaged("A segment's count of terms is wrong.");
    Doc doc = 0;
    for (const Run& run : segment.runs()) {
        for (; doc < run.end; ++doc) {
            if (lengths[doc] != static_cast<uint32_t>(std::max(run.length, 0)))
                damaged("A row's length is not the sum of its terms' frequencies.");
        }
    }
}

}  // namespace braid::text
