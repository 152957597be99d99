#include "core/text/corpus.h"

#include "core/error.h"
#include "core/text/max_score.h"

namespace braid::text {
namespace {

constexpr size_t kBatchGrowth = 8;
constexpr size_t kMaxBatch = 1 << 20;
constexpr size_t kRowReadAhead = 256;
constexpr size_t kRowsAhead = 8;

}  // namespace

Statistics Corpus::statistics(const Query& query) const {
    Statistics statistics = pending->statistics(query, pending_count);
    for (const auto& [segment, dead] : segments) {
        const Tombstones::Header& gone = dead->totals();
        statistics.rows += segment->doc_count() - segment->null_count() - (gone.count - gone.null_count);
        statistics.total_length += segment->total_length() - gone.total_length;
        const std::vector<TermInfo>& found = segment->find_all(query.terms);
        for (size_t term = 0; term < query.terms.size(); ++term) {
            if (query.terms[term].is_prefix) {
                DocSet docs = docs_with_prefix(*segment, query.terms[term].text);
                docs.subtract(dead->docs());
                statistics.frequencies[term] += docs.count();
            } else {
                statistics.frequencies[term] += found[term].doc_count - dead->count_of(found[term]);
            }
        }
    }
    return statistics;
}

CorpusSearch::CorpusSearch(const Corpus& corpus, SearchTerms terms)
    : corpus_(corpus), terms_(std::move(terms)), parts_(corpus.segments.size() + 1) {
    if (terms_.ranking != nullptr)
        requires_ranking_ =
            std::erase_if(terms_.required, [&](const Query* query) { return *query == *terms_.ranking; }) > 0;
    else
        stage_ = terms_.only_nulls ? Stage::nulls : Stage::unscored;
    open_parts();
}

void CorpusSearch::open_parts() {
    for (uint32_t part = 0; part < parts_.size(); ++part) {
        if (!is_pending(part) && terms_.ranking != nullptr)
            parts_[part].ranking.emplace(*corpus_.segments[part].segment, *terms_.ranking);
        for (const Query* query : terms_.required)
            require(part, *query);
        if (is_pending(part))
            break;
        const Segment& segment = *corpus_.segments[part].segment;
        parts_[part].rows.emplace(segment, terms_.ranking == nullptr ? kScanReadAhead / 8
                                           : terms_.accepts          ? kRowReadAhead
                                                                     : 0);
    }
}

Doc CorpusSearch::doc_count(uint32_t part) const {
    return is_pending(part) ? corpus_.pending_count : corpus_.segments[part].segment->doc_count();
}

bool CorpusSearch::is_null(uint32_t part, Doc doc) const {
    return is_pending(part) ? corpus_.pending->length(doc) == kNullLength
                            : doc < corpus_.segments[part].segment->null_count();
}

bool CorpusSearch::has_nulls(uint32_t part) const {
    return is_pending(part) ? corpus_.pending->has_nulls() : is_null(part, 0);
}

std::string_view CorpusSearch::row_bytes(uint32_t part, Doc doc) {
    return is_pending(part) ? corpus_.pending->bytes(doc) : (*parts_[part].rows)[doc];
}

DocSet CorpusSearch::matches(uint32_t part, const Query& query) const {
    if (!is_pending(part))
        return SegmentQuery(*corpus_.segments[part].segment, query).matches();
    DocSet docs(corpus_.pending_count);
    DocSet with_terms(corpus_.pending_count);
    corpus_.pending->visit_rows(query, corpus_.pending_count, [&](Doc doc, RowTerms& row) {
        with_terms.insert(doc);
        if (row.matches())
            docs.insert(doc);
    });
    if (query.matches_without_terms()) {
        for (Doc doc = 0; doc < corpus_.pending_count; ++doc) {
            if (!with_terms.contains(doc) && !is_null(part, doc))
                docs.insert(doc);
        }
    }
    return docs;
}

void CorpusSearch::require(uint32_t part, const Query& query) {
    std::optional<DocSet>& allowed = parts_[part].allowed;
    if (allowed)
        allowed->intersect(matches(part, query));
    else
        allowed = matches(part, query);
}

void CorpusSearch::rank_pending(TopRows& top) {
    const auto part = static_cast<uint32_t>(corpus_.segments.size());
    const std::optional<DocSet>& allowed = parts_[part].allowed;
    corpus_.pending->visit_rows(*terms_.ranking, corpus_.pending_count, [&](Doc doc, RowTerms& row) {
        ++visited_;
        const ScoredRow scored{row.points(*terms_.scorer, corpus_.pending->length(doc)), part, doc};
        if (top.wants(scored) && (!allowed || allowed->contains(doc)) && row.matches() &&
            (!terms_.accepts || terms_.accepts(row_bytes(part, doc))))
            top.add(scored);
    });
}

void CorpusSearch::find_batch() {
    batch_size_ = std::clamp<size_t>(batch_size_ == 0 ? terms_.expected_rows : batch_size_ * kBatchGrowth, 1,
                                     kMaxBatch);
    TopRows top(batch_size_, batch_.empty() ? std::nullopt : std::optional(batch_.back()));
    for (uint32_t part = 0; !is_pending(part); ++part) {
        const Part& opened = parts_[part];
        const DocSet* allowed = opened.allowed ? &*opened.allowed : nullptr;
        DocSet matching;
        if (terms_.ranking->alternatives.size() > 1) {
            matching = opened.ranking->matches();
            if (allowed != nullptr)
                matching.intersect(*allowed);
            allowed = &matching;
        }
        const auto accepts = [&](Doc doc) {
            return !corpus_.segments[part].dead->contains(doc) &&
                   (!terms_.accepts || terms_.accepts(row_bytes(part, doc)));
        };
        visited_ += rank_segment({part, *opened.ranking, allowed, accepts}, *terms_.scorer, top);
    }
    if (corpus_.pending_count > 0)
        rank_pending(top);
    batch_ = std::move(top).in_order();
    given_ = 0;
    for (size_t row = 0; row < kRowsAhead; ++row)
        expect_row(row);
}

void CorpusSearch::expect_row(size_t place) const {
    if (place < batch_.size() && !is_pending(batch_[place].part))
        parts_[batch_[place].part].rows->expect(batch_[place].doc);
}

bool CorpusSearch::next_scored(Found& found) {
    if (given_ == batch_size_)
        find_batch();
    if (given_ == batch_.size())
        return false;
    expect_row(given_ + kRowsAhead);
    const ScoredRow& row = batch_[given_++];
    found = {row_bytes(row.part, row.doc), row.points, false};
    return true;
}

// The wanted docs that the batches did not give, NULLs included.
DocSet CorpusSearch::unscored_docs(uint32_t part) const {
    DocSet docs = parts_[part].allowed ? *parts_[part].allowed : DocSet::all(doc_count(part));
    if (!is_pending(part))
        docs.subtract(corpus_.segments[part].dead->docs());
    if (terms_.ranking == nullptr)
        return docs;

    DocSet scored = matches(part, *terms_.ranking);
    if (requires_ranking_)
        docs.intersect(scored);
    if (terms_.ranking->matches_without_terms()) {
        Query any_scored_term{terms_.ranking->terms, {}};
        std::erase_if(any_scored_term.terms, [](const QueryTerm& term) { return term.repeats == 0; });
        scored.intersect(matches(part, any_scored_term));
    }
    docs.subtract(scored);
    return docs;
}

bool CorpusSearch::next_unscored(Found& found) {
    const bool wants_nulls = stage_ == Stage::nulls;
    for (; part_ < parts_.size(); ++part_, unscored_.reset(), next_doc_ = 0) {
        if (wants_nulls && !has_nulls(part_))
            continue;
        if (!unscored_)
            unscored_ = unscored_docs(part_);
        for (Doc doc = 0; (doc = unscored_->next(next_doc_)) != kNoDoc;) {
            if (++visited_ % 1024 == 0)
                check_interrupts();
            next_doc_ = doc + 1;
            if (is_null(part_, doc) != wants_nulls)
                continue;
            found = {row_bytes(part_, doc), 0, wants_nulls};
            if (!terms_.accepts || terms_.accepts(found.row_bytes))
                return true;
        }
    }
    part_ = 0;
    return false;
}

bool CorpusSearch::next(Found& found) {
    if (stage_ == Stage::scored) {
        if (next_scored(found))
            return true;
        stage_ =
            requires_ranking_ && !terms_.ranking->matches_without_terms() ? Stage::done : Stage::unscored;
    }
    while (stage_ != Stage::done) {
        if (next_unscored(found))
            return true;
        stage_ = stage_ == Stage::unscored ? Stage::nulls : Stage::done;
    }
    return false;
}

uint64_t CorpusSearch::candidates() const {
    uint64_t count = 0;
    for (uint32_t part = 0; part < parts_.size(); ++part)
        count += parts_[part].allowed ? parts_[part].allowed->count() : doc_count(part);
    return count;
}

// Adds the part's wanted texts and their lengths, and returns them.
DocSet CorpusSearch::count_texts(uint32_t part, Statistics& statistics) {
    const DocSet wanted = unscored_docs(part);
    DocSet texts(doc_count(part));
    const Run* run = is_pending(part) ? nullptr : corpus_.segments[part].segment->runs().data();
    for (Doc doc = wanted.next(0); doc != kNoDoc; doc = wanted.next(doc + 1)) {
        if (++visited_ % 1024 == 0)
            check_interrupts();
        if ((terms_.accepts && !terms_.accepts(row_bytes(part, doc))) || is_null(part, doc))
            continue;
        while (run != nullptr && run->end <= doc)
            ++run;
        texts.insert(doc);
        ++statistics.rows;
        statistics.total_length += run != nullptr ? run->length : corpus_.pending->length(doc);
    }
    return texts;
}

Statistics CorpusSearch::statistics(const Query& query) {
    Statistics statistics{0, 0, std::vector<uint64_t>(query.terms.size())};
    for (uint32_t part = 0; part < parts_.size(); ++part) {
        const DocSet texts = count_texts(part, statistics);
        if (texts.next(0) == kNoDoc)
            continue;
        for (size_t term = 0; term < query.terms.size(); ++term) {
            const QueryTerm alone{
                .text = query.terms[term].text, .is_prefix = query.terms[term].is_prefix, .repeats = 1};
            DocSet docs = matches(part, {{alone}, {}});
            docs.intersect(texts);
            statistics.frequencies[term] += docs.count();
        }
    }
    return statistics;
}

}  // namespace braid::text
