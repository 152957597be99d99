#include "core/text/segment_query.h"

#include <unordered_map>

#include "core/error.h"

namespace braid::text {
namespace {

template <class Visit>
void visit_prefix(const Segment& segment, std::string_view prefix, Visit visit) {
    Postings postings = segment.postings();
    for (TermCursor terms(segment, prefix); !terms.done() && terms.term().starts_with(prefix); terms.next()) {
        check_interrupts();
        postings.open(terms.info());
        postings.visit(visit);
    }
}

uint64_t doc_count_of(const SegmentQuery& query, const Slot& slot) {
    uint64_t count = 0;
    for (const uint32_t term : slot.terms)
        count += query.doc_count(term);
    return count;
}

// Adds each doc that is neither excluded nor NULL. The NULLs come first.
void add_other_texts(const Segment& segment, const DocSet& excluded, DocSet& docs) {
    DocSet others = DocSet::all(segment.doc_count());
    others.subtract(excluded);
    others.subtract(DocSet::all(segment.null_count()));
    for (size_t i = 0; i < others.words().size(); ++i)
        docs.words()[i] |= others.words()[i];
}

}  // namespace

DocSet docs_with_prefix(const Segment& segment, std::string_view prefix) {
    DocSet docs(segment.doc_count());
    visit_prefix(segment, prefix, [&](Doc doc, uint32_t) { docs.insert(doc); });
    return docs;
}

SegmentQuery::SegmentQuery(const Segment& segment, const Query& query) : segment_(segment), query_(query) {
    terms_.reserve(query.terms.size());
    const std::vector<TermInfo>& found = segment.find_all(query.terms);
    for (size_t i = 0; i < found.size(); ++i)
        terms_.push_back(query.terms[i].is_prefix ? unite(query.terms[i].text) : Term{found[i], nullptr});
}

// Two passes, so that the memory follows the number of rows found and not the number of postings.
SegmentQuery::Term SegmentQuery::unite(std::string_view prefix) const {
    const DocSet docs = docs_with_prefix(segment_, prefix);
    std::vector<uint32_t> ranks;
    uint32_t count = 0;
    for (const uint64_t word : docs.words()) {
        ranks.push_back(count);
        count += word != 0 ? std::popcount(word) : 0;
    }
    if (count == 0)
        return {};
    std::vector<uint32_t> frequencies(count);
    visit_prefix(segment_, prefix, [&](Doc doc, uint32_t frequency) {
        const uint64_t below = docs.words()[doc / 64] & ((uint64_t{1} << (doc % 64)) - 1);
        frequencies[ranks[doc / 64] + std::popcount(below)] += frequency;
    });

    Term term{{}, std::make_unique<MemoryFile>()};
    Output out(*term.united);
    PostingsWriter writer(out, false);
    auto frequency = frequencies.begin();
    for (Doc doc = docs.next(0); doc != kNoDoc; doc = docs.next(doc + 1))
        writer.add(doc, *frequency++, {});
    term.info = writer.finish();
    out.flush();
    return term;
}

Postings SegmentQuery::postings(uint32_t term) const {
    const Term& found = terms_[term];
    Postings postings =
        found.united ? Postings(*found.united, segment_.doc_count(), false) : segment_.postings();
    postings.open(found.info);
    return postings;
}

void SegmentQuery::add_docs(uint32_t term, DocSet& docs) const {
    check_interrupts();
    postings(term).visit([&](Doc doc, uint32_t) { docs.insert(doc); });
}

// Tests the docs of the rarest word that is wanted. If all are negated, it takes every text that has none.
void SegmentQuery::add_matches(const Conjunction& conjunction, DocSet& docs) const {
    check_interrupts();
    const Slot* rarest = nullptr;
    for (const Phrase& phrase : conjunction) {
        for (const Slot& slot : phrase.slots) {
            if (!phrase.is_negated &&
                (rarest == nullptr || doc_count_of(*this, slot) < doc_count_of(*this, *rarest)))
                rarest = &slot;
        }
    }
    if (rarest == nullptr) {
        DocSet excluded(segment_.doc_count());
        for (const Phrase& phrase : conjunction)
            add_matches({{phrase.slots, false}}, excluded);
        add_other_texts(segment_, excluded, docs);
        return;
    }
    for (const uint32_t term : rarest->terms) {
        if (conjunction.size() == 1 && conjunction[0].slots.size() == 1) {
            add_docs(term, docs);
        } else if (doc_count(term) > 0) {
            ConjunctionTest test(*this, conjunction);
            postings(term).visit([&](Doc doc, uint32_t) {
                check_interrupts();
                if (test.accepts(doc))
                    docs.insert(doc);
            });
        }
    }
}

DocSet SegmentQuery::matches() const {
    if (query_.alternatives.empty())
        return with_scored_terms();
    DocSet docs(segment_.doc_count());
    for (const Conjunction& conjunction : query_.alternatives)
        add_matches(conjunction, docs);
    return docs;
}

DocSet SegmentQuery::with_scored_terms() const {
    DocSet docs(segment_.doc_count());
    for (uint32_t term = 0; term < terms_.size(); ++term) {
        if (query_.terms[term].repeats > 0)
            add_docs(term, docs);
    }
    return docs;
}

ConjunctionTest::ConjunctionTest(const SegmentQuery& query, const Conjunction& conjunction)
    : conjunction_(conjunction) {
    const auto is_rarer = [&](const Slot& a, const Slot& b) {
        return doc_count_of(query, a) < doc_count_of(query, b);
    };
    for (Phrase& phrase : conjunction_)
        std::sort(phrase.slots.begin(), phrase.slots.end(), is_rarer);
    std::sort(conjunction_.begin(), conjunction_.end(), [&](const Phrase& a, const Phrase& b) {
        return a.is_negated != b.is_negated ? b.is_negated : is_rarer(a.slots[0], b.slots[0]);
    });

    std::unordered_map<uint32_t, uint32_t> cursor_of;
    for (Phrase& phrase : conjunction_) {
        for (Slot& slot : phrase.slots) {
            for (uint32_t& term : slot.terms) {
                const auto [entry, is_new] = cursor_of.try_emplace(term, cursors_.size());
                if (is_new)
                    cursors_.push_back(query.postings(term));
                term = entry->second;
            }
        }
    }
}

}  // namespace braid::text
