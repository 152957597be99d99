// Block-max MaxScore, a window of docs at a time.
//
// In each window every term has a bound, from its blocks' highest frequency and the window's shortest
// length. Terms whose bounds together cannot beat the threshold are not read through: they are only probed
// for the candidates that the other terms give, and only while a candidate can still win.
#include "core/text/max_score.h"

#include "core/error.h"
#include "core/text/window.h"

namespace braid::text {
namespace {

// Early windows are small, so that there is a threshold before much is read.
constexpr Doc kFirstWindow = 1024;
constexpr uint32_t kMaxFrequencyTried = 32;
constexpr size_t kUsualRuns = 64;

struct Term {
    Postings postings;
    double weight;
    bool is_required;
    // In this window.
    uint32_t max_frequency = 0;
    Points bound = 0;
};

class Ranker {
public:
    Ranker(const RankedPart& part, const Scorer& scorer, TopRows& top, Window& window)
        : part_(part), segment_(part.query.segment()), scorer_(scorer), top_(top), window_(window) {}

    uint64_t run() {
        if (!open_terms())
            return 0;
        Doc size = top_.threshold() > 0 ? Window::kMaxSize : kFirstWindow;
        for (end_ = segment_.null_count(); next_window(size); size = std::min(2 * size, Window::kMaxSize)) {
            check_interrupts();
            if (!bound_terms())
                continue;
            const size_t first_probed = find_candidates();
            visited_ += window_.count();
            for (size_t i = first_probed; i < active_.size() && window_.count() > 0; ++i)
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
        by_rarity_.reserve(query.terms.size());
        active_.reserve(query.terms.size());
        norms_.reserve(kUsualRuns);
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
        if (begin_ < segment_.doc_count() && by_rarity_[0]->is_required)
            begin_ = by_rarity_[0]->postings.seek(begin_);
        if (begin_ >= segment_.doc_count())
            return false;
        end_ = std::min(begin_ + size, segment_.doc_count());
        while (runs_->end <= begin_)
            ++runs_;
        norms_.assign(1, scorer_.norm(runs_->length));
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

        for (const Run* run = runs_; run->end < end_; ++run)
            norms_.push_back(scorer_.norm(run[1].length));
        window_.open(begin_, end_, runs_, norms_.data());
        if (part_.allowed != nullptr && uint64_t{allowed_count_} * (leading + 1) * 2 < postings) {
            window_.take_docs(*part_.allowed);
            return 0;
        }
        unread_ = rest;
        if (leading == 1) {
            window_.take_term(active_[0]->postings, active_[0]->weight, min_frequency(*active_[0]));
        } else {
            for (Term* term : std::span(active_.data(), leading))
                window_.add_to_union(term->postings, term->weight);
            window_.end_union();
        }
        if (part_.allowed != nullptr)
            window_.require(*part_.allowed);
        // Every candidate has a point, but for the repeats in a union.
        window_.keep_above(std::max<Points>(needed(), 0));
        return leading;
    }

    // A candidate must have more points than this by now.
    Points needed() const { return top_.threshold() - unread_; }

    uint32_t min_frequency(const Term& term) const {
        uint32_t frequency = 1;
        while (frequency < std::min(term.max_frequency, kMaxFrequencyTried) &&
               Scorer::bound(term.weight, frequency, norms_[0]) <= needed())
            ++frequency;
        return frequency;
    }

    void probe(Term& term) {
        unread_ -= term.bound;
        const double share = static_cast<double>(term.postings.doc_count()) / segment_.doc_count();
        window_.add_term(term.postings, term.weight, share, term.is_required);
        window_.keep_above(needed());
    }

    void collect() {
        window_.sort();
        for (size_t i = 0; i < window_.count(); ++i) {
            const ScoredRow row{window_.points(i), part_.number, window_.doc(i)};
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
    Window& window_;
    std::vector<Term> terms_;
    std::vector<Term*> by_rarity_;
    bool needs_test_ = false;
    std::optional<ConjunctionTest> test_;
    Doc allowed_count_ = 0;
    uint64_t visited_ = 0;

    // The window, and the runs of equal length that it touches.
    Doc begin_ = 0;
    Doc end_ = 0;
    const Run* runs_ = segment_.runs().data();
    std::vector<double> norms_;
    std::vector<Term*> active_;
    Points unread_ = 0;  // the sum of the bounds of the terms not yet added to the candidates
};

}  // namespace

uint64_t rank_segment(const RankedPart& part, const Scorer& scorer, TopRows& top) {
    static thread_local const auto window = std::make_unique_for_overwrite<Window>();
    return Ranker(part, scorer, top, *window).run();
}

}  // namespace braid::text
