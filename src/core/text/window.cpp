#include "core/text/window.h"

#include <cmath>
#include <tuple>
#include <utility>

#include "core/simd/threshold.h"

namespace braid::text {
namespace {

// What it costs to look for one candidate in a list, and to sort it first, in postings read.
constexpr double kProbeCost = 16;
constexpr double kSortCost = 32;

// Calls `visit(i, docs[i] - begin)`. Loading several docs first lets the stores that they address overlap.
template <class Visit>
void for_each_doc(const Doc* docs, size_t count, Doc begin, Visit visit) {
    constexpr size_t kGroup = 8;
    size_t i = 0;
    for (; i + kGroup <= count; i += kGroup) {
        [&]<size_t... kPlaces>(std::index_sequence<kPlaces...>) {
            [&](auto... group) { (visit(i + kPlaces, group - begin), ...); }(docs[i + kPlaces]...);
        }
        (std::make_index_sequence<kGroup>());
    }
    for (; i < count; ++i)
        visit(i, docs[i] - begin);
}

}  // namespace

void Window::open(Doc begin, Doc end, const Run* runs, const double* norms) {
    begin_ = begin;
    end_ = end;
    runs_ = runs;
    run_norms_ = norms;
    rows_.count = 0;
    is_sorted_ = true;
    if (std::exchange(has_sums_, false))
        sums_.fill(0);
}

simd::Candidates Window::append(size_t count) {
    const simd::Candidates added{&docs_[rows_.count], &norms_[rows_.count], &points_[rows_.count], count};
    rows_.count += count;
    std::fill_n(added.points, count, 0);
    constexpr size_t kGroup = 8;
    size_t run = 0;
    for (size_t i = 0; i < count;) {
        while (added.docs[i] >= runs_[run].end)
            ++run;
        const double norm = run_norms_[run];
        const Doc end = runs_[run].end;
        for (; i + kGroup <= count && added.docs[i + kGroup - 1] < end; i += kGroup)
            std::fill_n(added.norms + i, kGroup, norm);
        for (; i < count && added.docs[i] < end; ++i)
            added.norms[i] = norm;
    }
    return added;
}

simd::Candidates Window::append_term(Postings& postings, double weight, uint32_t min_frequency) {
    const simd::Candidates added =
        append(postings.read(begin_, end_, min_frequency, &docs_[rows_.count], frequencies_.data()));
    // Even a damaged posting gets a point, or a union could not tell its repeats.
    simd::add_points(added, frequencies_.data(), weight, 1);
    return added;
}

void Window::take_docs(const DocSet& docs) {
    size_t count = 0;
    for (Doc doc = docs.next(begin_); doc < end_; doc = docs.next(doc + 1))
        docs_[count++] = doc;
    append(count);
}

void Window::take_term(Postings& postings, double weight, uint32_t min_frequency) {
    append_term(postings, weight, min_frequency);
}

// In place of its points, a candidate gets the negated sum before it, which is 0 only the first time.
void Window::add_to_union(Postings& postings, double weight) {
    has_sums_ = true;
    const simd::Candidates added = append_term(postings, weight, 0);
    for_each_doc(added.docs, added.count, begin_, [&](size_t i, Doc at) {
        const double before = sums_[at];
        sums_[at] = before + added.points[i];
        added.points[i] = -before;
    });
    if (rows_.count > 2 * size_t{kMaxSize})
        keep_above(-1);
}

// A row's first candidate takes its sum, and leaves 0 for the others.
void Window::end_union() {
    for_each_doc(docs_.data(), rows_.count, begin_,
                 [&](size_t i, Doc at) { points_[i] = std::exchange(sums_[at], 0); });
    has_sums_ = is_sorted_ = false;
}

void Window::add_term(Postings& postings, double weight, double share, bool is_required) {
    if (static_cast<double>(rows_.count) * (kProbeCost + (is_sorted_ ? 0 : kSortCost)) <
        share * (end_ - begin_)) {
        sort();
        postings.probe({docs_.data(), rows_.count}, frequencies_.data());
    } else {
        look_up_in_all(postings);
    }
    simd::add_points(rows_, frequencies_.data(), weight, is_required ? -INFINITY : 0);
}

void Window::look_up_in_all(Postings& postings) {
    const size_t count = postings.read(begin_, end_, 0, term_docs_.data(), term_frequencies_.data());
    term_docs_[count] = kNoDoc;
    for_each_doc(term_docs_.data(), count, begin_,
                 [&](size_t i, Doc at) { places_[at] = static_cast<uint16_t>(i); });
    for (size_t i = 0, rows = rows_.count, begin = begin_; i < rows; ++i) {
        const size_t place = std::min<size_t>(places_[docs_[i] - begin], count);
        frequencies_[i] = term_frequencies_[place] & -static_cast<uint32_t>(term_docs_[place] == docs_[i]);
    }
}

void Window::require(const DocSet& docs) {
    constexpr std::array<double, 2> kPenalties{-INFINITY, 0};
    for (size_t i = 0; i < rows_.count; ++i)
        points_[i] += kPenalties[docs.contains(docs_[i]) ? 1 : 0];
}

void Window::sort() {
    if (std::exchange(is_sorted_, true) || rows_.count < 2)
        return;
    keys_.resize(rows_.count);
    unsorted_.resize(rows_.count);
    for (size_t i = 0; i < rows_.count; ++i) {
        keys_[i] = uint64_t{docs_[i] - begin_} << 32 | i;
        unsorted_[i] = {norms_[i], points_[i]};
    }
    simd::sort_distinct(keys_);
    for (size_t i = 0; i < rows_.count; ++i) {
        docs_[i] = begin_ + static_cast<Doc>(keys_[i] >> 32);
        std::tie(norms_[i], points_[i]) = unsorted_[static_cast<uint32_t>(keys_[i])];
    }
}

}  // namespace braid::text
