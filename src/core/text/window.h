// The rows of one window of a segment that may still be among the best, and their points so far.
#pragma once

#include "core/text/scorer.h"
#include "core/text/segment.h"

namespace braid::text {

// Too large to allocate and clear for each search, so a thread keeps one. No loop here branches on a score or
// on whether a row has a term, which could not be predicted.
class Window {
public:
    static constexpr Doc kMaxSize = 32768;

    // Starts with no candidates. `norms` are those of `runs`, the first of which holds `begin`.
    void open(Doc begin, Doc end, const Run* runs, const double* norms);

    // Three ways to get candidates: a set's docs, with no points; one term's rows, perhaps without those
    // below `min_frequency`; or the rows of several terms, which end_union() then adds up.
    void take_docs(const DocSet& docs);
    void take_term(Postings& postings, double weight, uint32_t min_frequency);
    void add_to_union(Postings& postings, double weight);
    void end_union();

    // Adds a term's points to the candidates. `share` is that of the segment's rows that have it.
    void add_term(Postings& postings, double weight, double share, bool is_required);
    // Marks the candidates that `docs` lacks, for keep_above() to drop.
    void require(const DocSet& docs);
    void keep_above(Points points) { simd::keep_above(rows_, static_cast<double>(points)); }
    void sort();

    size_t count() const { return rows_.count; }
    Doc doc(size_t candidate) const { return docs_[candidate]; }
    Points points(size_t candidate) const { return static_cast<Points>(points_[candidate]); }

private:
    // A union names a row once for each term, until it is over twice kMaxSize.
    static constexpr size_t kMaxCandidates = 3 * kMaxSize + simd::kPostingsSlack;
    static constexpr size_t kMaxPostings = kMaxSize + simd::kPostingsSlack;

    // Makes candidates, with no points, of the `count` docs that follow the present ones.
    simd::Candidates append(size_t count);
    simd::Candidates append_term(Postings& postings, double weight, uint32_t min_frequency);
    void look_up_in_all(Postings& postings);

    Doc begin_ = 0;
    Doc end_ = 0;
    const Run* runs_ = nullptr;
    const double* run_norms_ = nullptr;

    std::array<Doc, kMaxCandidates> docs_;
    std::array<double, kMaxCandidates> norms_;
    std::array<double, kMaxCandidates> points_;
    std::array<uint32_t, kMaxPostings> frequencies_;
    simd::Candidates rows_{docs_.data(), norms_.data(), points_.data(), 0};
    bool is_sorted_ = true;

    // Each row's sum in a union. All are 0 between unions, unless an error broke one off.
    std::array<double, kMaxSize> sums_{};
    bool has_sums_ = false;

    // One term's postings, and each row's place among them. The place of a row that lacks the term is stale.
    std::array<Doc, kMaxPostings> term_docs_{};
    std::array<uint32_t, kMaxPostings> term_frequencies_{};
    std::array<uint16_t, kMaxSize> places_{};

    // For sort(): each candidate's doc and place, and its norm and points.
    std::vector<uint64_t> keys_;
    std::vector<std::pair<double, double>> unsorted_;
};

}  // namespace braid::text
