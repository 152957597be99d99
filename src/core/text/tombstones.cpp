#include "core/text/tombstones.h"

#include "core/error.h"

namespace braid::text {
namespace {

struct DeadPostings {
    uint32_t term_offset;
    uint32_t count;
};

}  // namespace

void write_tombstones(const Segment& segment, const DocSet& dead, Sink& sink) {
    std::vector<DeadPostings> terms;
    Postings postings = segment.postings(kScanReadAhead);
    for (TermCursor cursor(segment); !cursor.done(); cursor.next()) {
        check_interrupts();
        uint32_t count = 0;
        postings.open(cursor.info());
        postings.visit([&](Doc doc, uint32_t) { count += dead.contains(doc) ? 1 : 0; });
        if (count > 0)
            terms.push_back({cursor.info().offset, count});
    }

    Tombstones::Header header{kSegmentVersion, 0, 0, static_cast<uint32_t>(terms.size()), 0};
    Doc doc = dead.next(0);
    for (const Run& run : segment.runs()) {
        for (; doc < run.end; doc = dead.next(doc + 1)) {
            ++header.count;
            header.null_count += run.length == kNullLength ? 1 : 0;
            header.total_length += std::max(run.length, 0);
        }
    }
    sink.write(bytes_of<Tombstones::Header>({&header, 1}));
    sink.write(bytes_of(dead.words()));
    sink.write(bytes_of<DeadPostings>(terms));
}

Tombstones::Tombstones(const Segment& segment, std::unique_ptr<const Source> source)
    : source_(std::move(source)), header_(source_->get<Header>(0)), docs_(segment.doc_count()) {
    source_->read(sizeof(Header),
                  {reinterpret_cast<char*>(docs_.words().data()), docs_.words().size_bytes()});
    if (header_.version != kSegmentVersion || header_.count != docs_.count() ||
        docs_.next(segment.doc_count()) != kNoDoc || header_.null_count > segment.null_count() ||
        header_.total_length > segment.total_length())
        damaged("The list of a segment's dead rows is not valid.");
}

uint32_t Tombstones::count_of(const TermInfo& term) const {
    const size_t start = sizeof(Header) + docs_.words().size_bytes();
    for (size_t low = 0, high = term.doc_count > 0 ? header_.term_count : 0; low < high;) {
        const size_t middle = (low + high) / 2;
        const auto entry = source_->get<DeadPostings>(start + middle * sizeof(DeadPostings));
        if (entry.term_offset == term.offset)
            return std::min(entry.count, term.doc_count);
        if (entry.term_offset < term.offset)
            low = middle + 1;
        else
            high = middle;
    }
    return 0;
}

}  // namespace braid::text
