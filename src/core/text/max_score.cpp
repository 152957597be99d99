// Block-max MaxScore, a window of docs at a time.
//
// In each window every term has a bound, from its blocks' highest frequency and the window's shortest
// length. Terms whose bounds together cannot beat the threshold are not read through: they are only probed
// for the candidates that the other terms give, and only while a candidate can still win.
#include "core/text/max_score.h"

#include "core/error.h"

namespace braid::text {
namespace {

// Early windows are small, so that there is a threshold before much is read.
constexpr Doc kFirstWindow = 512;
constexpr Doc kMaxWindow = 16384;
// A window ends where rows get this much longer, which would loosen its bounds.
constexpr Doc kMinWindow = 512;
constexpr double kMaxNormGrowth = 1.25;
constexpr uint32_t kMaxFrequencyTried = 32;

// Candidates are sifted this many at a time.
constexpr size_t kGroup = 4;

struct Term {
    Postings postings;
    double weight;
    bool is_required;
    // In this window.
    uint32_t max_frequency = 0;
    Points bound = 0;
};

struct Candidate {
    Doc doc;
    uint32_t run;
    Points points;
};

// Too large to allocate and clear for each search. Nothing in it outlives a window.
struct Scratch {
    // A sum counts from `zero`, which rises past every old sum for each window, so none needs clearing.
    std::array<Points, kMaxWindow> sums;
    Points zero;
    std::array<uint64_t, kMaxWindow / 64> has_enough;
    std::array<Candidate, kMaxWindow + kGroup> candidates;

    void forget_sums() {
        constexpr Points kStep = Points{2} << kPointBits;
        if (zero >= INT64_MAX - 2 * kStep) {
            sums.fill(0);
            zero = 0;
        }
        zero += kStep;
    }
};

// The norms of docs that come in ascending order.
struct NormCursor {
    const Run* runs;
    const double* norms;
    uint32_t run = 0;

    double operator()(Doc doc) {
        while (doc >= runs[run].end)
            [[unlikely]]++ run;
        return norms[run];
    }
};

// The three inner loops. None branches on a score, which could not be predicted, or stores to an address that
// depends on one, which would hold up the loads after it.
struct TakeOne {
    double weight;
    NormCursor norm;
    Candidate* out;

    void operator()(Doc doc, uint32_t frequency) {
        const Points points = Scorer::points(weight, frequency, norm(doc));
        *out++ = {doc, norm.run, points};
    }
};

struct AddUp {
    double weight;
    Points zero;
    Points needed;
    NormCursor norm;
    Doc begin;
    Scratch* scratch;

    void operator()(Doc doc, uint32_t frequency) {
        const Doc at = doc - begin;
        const Points sum = std::max(scratch->sums[at], zero) + Scorer::points(weight, frequency, norm(doc));
        scratch->sums[at] = sum;
        scratch->has_enough[at / 64] |= static_cast<uint64_t>(sum > needed) << (at % 64);
    }
};

struct AddProbed {
    double weight;
    const double* norms;
    Points if_absent;

    void operator()(Candidate& candidate, uint32_t frequency) const {
        const Points is_absent = frequency == 0 ? -1 : 0;
        // With k1 = 0 a frequency of 0 would give no number.
        const Points points =
            Scorer::points(weight, static_cast<double>(frequency - is_absent), norms[candidate.run]);
        candidate.points += (points & ~is_absent) | (if_absent & is_absent);
    }
};

class Ranker {
public:
    Ranker(const RankedPart& part, const Scorer& scorer, TopRows& top, Scratch& scratch)
        : part_(part), segment_(part.query.segment()), scorer_(scorer), top_(top), scratch_(scratch) {}

    uint64_t run() {
        if (!open_terms())
            return 0;
        Doc size = top_.threshold() > 0 ? kMaxWindow : kFirstWindow;
        for (end_ = segment_.null_count(); next_window(size); size = std::min(2 * size, kMaxWindow)) {
            check_interrupts();
            if (!bound_terms())
                continue;
            const size_t first_probed = find_candidates();
            visited_ += count_;
            for (size_t i = first_probed; i < active_.size() && count_ > 0; ++i)
                probe(*active_[i]);
            collect();
        }
        return visited_;
    }

private:
    // False if no doc can match.
    bool open_terms() {
        const Query& query = part_.query.query();
        std::vector<bool> is_required(query.terms.size());
        if (query.alternatives.size() == 1) {
            for (const Phrase& phrase : query.alternatives[0]) {
                for (const Slot& slot : phrase.slots) {
                    const bool is_one_term = !phrase.is_negated && slot.terms.size() == 1;
                    if (is_one_term)
                        is_required[slot.terms[0]] = true;
                    needs_test_ |= !is_one_term || phrase.slots.size() > 1;
                }
            }
        }
        terms_.reserve(query.terms.size());
        for (uint32_t term = 0; term < query.terms.size(); ++term) {
            if (part_.query.doc_count(term) == 0 && is_required[term])
                return false;
            if (part_.query.doc_count(term) > 0 && query.terms[term].repeats > 0)
                terms_.push_back({part_.query.postings(term), scorer_.weight(term), is_required[term]});
        }
        // Rarest first, with the required before the rest: the order in which they are worth reading.
        for (Term& term : terms_)
            by_rarity_.push_back(&term);
        std::sort(by_rarity_.begin(), by_rarity_.end(), [](const Term* a, const Term* b) {
            return a->is_required != b->is_required
                       ? a->is_required
                       : a->postings.doc_count() * b->weight < b->postings.doc_count() * a->weight;
        });
        if (part_.allowed != nullptr)
            allowed_count_ = part_.allowed->count();
        return !terms_.empty();
    }

    bool next_window(Doc size) {
        begin_ = part_.allowed != nullptr ? part_.allowed->next(end_) : end_;
        if (begin_ >= segment_.doc_count())
            return false;
        end_ = std::min(begin_ + size, segment_.doc_count());
        const std::span<const Run> runs = segment_.runs();
        while (runs[first_run_].end <= begin_)
            ++first_run_;
        runs_ = &runs[first_run_];
        norms_.assign(1, scorer_.norm(runs_[0].length));
        for (size_t run = 1; runs_[run - 1].end < end_; ++run) {
            norms_.push_back(scorer_.norm(runs_[run].length));
            if (norms_.back() > norms_[0] * kMaxNormGrowth && runs_[run - 1].end >= begin_ + kMinWindow)
                end_ = runs_[run - 1].end;
        }
        return true;
    }

    // False if no doc of the window can be among the best.
    bool bound_terms() {
        active_.clear();
        unread_ = 0;
        for (Term* term : by_rarity_) {
            term->max_frequency = term->postings.max_frequency(begin_, end_);
            if (term->max_frequency == 0 && term->is_required)
                return false;
            if (term->max_frequency == 0)
                continue;
            term->bound = Scorer::bound(term->weight, term->max_frequency, norms_[0]);
            unread_ += term->bound;
            active_.push_back(term);
        }
        return unread_ > top_.threshold();
    }

    // Reads the terms that a winner must have one of, and returns how many there were.
    size_t find_candidates() {
        size_t leading = 0;
        Points rest = unread_;
        uint64_t postings = 0;
        do {
            postings += active_[leading]->postings.doc_count();
            rest -= active_[leading++]->bound;
        } while (rest > top_.threshold() && !active_[0]->is_required);

        count_ = 0;
        if (part_.allowed != nullptr && uint64_t{allowed_count_} * (leading + 1) * 2 < postings) {
            take_allowed();
            return 0;
        }
        unread_ = rest;
        if (leading == 1)
            take_postings(*active_[0]);
        else
            take_union({active_.data(), leading});
        if (part_.allowed != nullptr)
            keep_if([&](const Candidate& row) { return part_.allowed->contains(row.doc); });
        return leading;
    }

    NormCursor norms() const { return {runs_, norms_.data()}; }

    void take_allowed() {
        NormCursor norm = norms();
        for (Doc doc = begin_; doc < end_; doc = part_.allowed->next(doc + 1)) {
            norm(doc);
            scratch_.candidates[count_++] = {doc, norm.run, 0};
        }
    }

    void take_postings(Term& term) {
        const Points needed = top_.threshold() - unread_;
        uint32_t min_frequency = 1;
        while (min_frequency < std::min(term.max_frequency, kMaxFrequencyTried) &&
               Scorer::bound(term.weight, min_frequency, norms_[0]) <= needed)
            ++min_frequency;
        Candidate* first = scratch_.candidates.data();
        count_ = term.postings.visit(begin_, end_, min_frequency, TakeOne{term.weight, norms(), first}).out -
                 first;
        keep_contenders();
    }

    void take_union(std::span<Term* const> terms) {
        scratch_.forget_sums();
        const Points zero = scratch_.zero;
        const Points needed = zero + top_.threshold() - unread_;
        const size_t words = (end_ - begin_ + 63) / 64;
        std::fill_n(scratch_.has_enough.begin(), words, 0);
        for (Term* term : terms)
            term->postings.visit(begin_, end_, 0,
                                 AddUp{term->weight, zero, needed, norms(), begin_, &scratch_});

        NormCursor norm = norms();
        Candidate* out = scratch_.candidates.data();
        for (size_t word = 0; word < words; ++word) {
            for (uint64_t bits = scratch_.has_enough[word]; bits != 0; bits &= bits - 1) {
                const auto at = static_cast<Doc>(word * 64 + std::countr_zero(bits));
                norm(begin_ + at);
                *out++ = {begin_ + at, norm.run, scratch_.sums[at] - zero};
            }
        }
        count_ = out - scratch_.candidates.data();
    }

    template <class Test>
    void keep_if(Test test) {
        Candidate* const first = scratch_.candidates.data();
        Candidate* out = first;
        const size_t count = count_;
        for (size_t at = 0; at < count; at += kGroup) {
            std::array<Candidate, kGroup> group;
            std::array<bool, kGroup> is_kept;
#pragma GCC unroll 4
            for (size_t i = 0; i < kGroup; ++i) {
                group[i] = first[std::min(at + i, count - 1)];
                is_kept[i] =
                    static_cast<bool>(static_cast<int>(test(group[i])) & static_cast<int>(at + i < count));
            }
#pragma GCC unroll 4
            for (size_t i = 0; i < kGroup; ++i) {
                *out = group[i];
                out += static_cast<int>(is_kept[i]);
            }
        }
        count_ = out - first;
    }

    void keep_contenders() {
        keep_if([needed = top_.threshold() - unread_](const Candidate& row) { return row.points > needed; });
    }

    void probe(Term& term) {
        unread_ -= term.bound;
        term.postings.probe(std::span(scratch_.candidates.data(), count_),
                            AddProbed{term.weight, norms_.data(), term.is_required ? INT64_MIN / 2 : 0});
        keep_contenders();
    }

    void collect() {
        for (const Candidate& candidate : std::span(scratch_.candidates.data(), count_)) {
            const ScoredRow row{candidate.points, part_.number, candidate.doc};
            if (top_.wants(row) && passes_test(row.doc) && part_.accepts(row.doc))
                top_.add(row);
        }
    }

    // Phrases, negations and words with several forms.
    bool passes_test(Doc doc) {
        if (needs_test_ && !test_)
            test_.emplace(part_.query, part_.query.query().alternatives[0]);
        return !needs_test_ || test_->accepts(doc);
    }

    const RankedPart& part_;
    const Segment& segment_;
    const Scorer& scorer_;
    TopRows& top_;
    Scratch& scratch_;
    std::vector<Term> terms_;
    std::vector<Term*> by_rarity_;
    bool needs_test_ = false;
    std::optional<ConjunctionTest> test_;
    Doc allowed_count_ = 0;
    uint64_t visited_ = 0;

    // The window, and the runs of equal length that it touches.
    Doc begin_ = 0;
    Doc end_ = 0;
    size_t first_run_ = 0;
    const Run* runs_ = nullptr;
    std::vector<double> norms_;
    std::vector<Term*> active_;
    Points unread_ = 0;  // the sum of the bounds of the terms not yet added to the candidates
    size_t count_ = 0;   // of candidates
};

}  // namespace

uint64_t rank_segment(const RankedPart& part, const Scorer& scorer, TopRows& top) {
    static thread_local const auto scratch = std::make_unique<Scratch>();
    return Ranker(part, scorer, top, *scratch).run();
}

}  // namespace braid::text
