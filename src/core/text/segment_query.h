#pragma once

#include "core/text/query.h"
#include "core/text/segment.h"

namespace braid::text {

// The docs that have any term that begins with `prefix`.
DocSet docs_with_prefix(const Segment& segment, std::string_view prefix);

// A query's terms, looked up in one segment. Both must outlive it. Dead rows are the caller's concern.
class SegmentQuery {
public:
    SegmentQuery(const Segment& segment, const Query& query);

    const Segment& segment() const { return segment_; }
    const Query& query() const { return query_; }
    uint32_t doc_count(uint32_t term) const { return terms_[term].info.doc_count; }
    Postings postings(uint32_t term) const;

    DocSet matches() const;

private:
    struct Term {
        TermInfo info;
        // For a prefix, the postings of all its terms as one list, without positions.
        std::unique_ptr<MemoryFile> united;
    };

    // The docs that have a term that counts in the score, whether or not they match.
    DocSet with_scored_terms() const;
    Term unite(std::string_view prefix) const;
    void add_docs(uint32_t term, DocSet& docs) const;
    void add_matches(const Conjunction& conjunction, DocSet& docs) const;

    const Segment& segment_;
    const Query& query_;
    std::vector<Term> terms_;
};

// Tests docs, in ascending order, against one conjunction.
class ConjunctionTest {
public:
    ConjunctionTest(const SegmentQuery& query, const Conjunction& conjunction);

    bool accepts(Doc doc) {
        doc_ = doc;
        return finder_.satisfies(conjunction_, *this);
    }

    // For PhraseFinder.
    bool has(uint32_t cursor) { return cursors_[cursor].seek(doc_) == doc_; }
    std::span<const uint32_t> positions(uint32_t cursor) { return cursors_[cursor].positions(); }

private:
    Conjunction conjunction_;  // rarest first, and with cursors' numbers in place of terms'
    std::vector<Postings> cursors_;
    PhraseFinder finder_;
    Doc doc_ = 0;
};

}  // namespace braid::text
