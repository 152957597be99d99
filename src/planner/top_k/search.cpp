#include "planner/top_k/search.h"

#include <algorithm>
#include <cmath>
#include <limits>

extern "C" {
#include "access/relscan.h"
}

namespace braid::planner {
namespace {

// How many rows ahead of a fetch its row is announced; its page is twice as far.
constexpr size_t kRowsAhead = 4;
// Enough for the visibility test and the first columns.
constexpr size_t kRowHeadBytes = 128;
// The most rows of an exact search that are found before one is given, so that their fetches can overlap.
constexpr double kMostAnnouncedRows = 128;
// A trial reads this many rows for each that is wanted, and is worth it if the other ways cost this many
// trials.
constexpr double kTrialRows = 4;
constexpr double kTrialsWorthSaving = 4;

}  // namespace

TopKSearch::TopKSearch(const Inputs& inputs)
    : in_(inputs),
      settings_(inputs.settings),
      costs_(inputs.settings.costs),
      rows_(inputs.rows),
      last_number_(-std::numeric_limits<double>::infinity()),
      is_exact_(std::isinf(inputs.wanted_rows)),
      selectivity_(settings_.key_selectivity),
      expected_pass_rate_(settings_.residual_selectivity),
      join_selectivity_(settings_.join_selectivity) {
    begin_searches();
    if (is_worth_a_trial())
        trial_hits_ = kTrialRows * rows_to_find();
}

bool TopKSearch::next() {
    QueuedRow row{};
    while (true) {
        if (search_ && queue_.rows().empty())
            gather();
        if (!queue_.pop(row))
            return false;
        if (give(row))
            return true;
    }
}

// The order of the output

Part TopKSearch::part_of(RowValue value) const {
    if (value.is_null)
        return settings_.nulls_lead ? Part::leading_nulls : Part::nulls;
    if (std::isnan(value.number))
        return settings_.not_numbers_lead ? Part::leading_not_numbers : Part::not_numbers;
    return value.number < last_number_ ? Part::late : Part::numbers;
}

QueuedRow TopKSearch::queued(RowValue value, ItemPointerData tid, bool is_tested) const {
    const Part part = part_of(value);
    return {part == Part::numbers || part == Part::late ? value.number : 0, tid, part, is_tested};
}

bool TopKSearch::give(const QueuedRow& row) {
    CHECK_FOR_INTERRUPTS();
    const bool is_visible = row.is_tested ? rows_.fetch_version(row.tid) : rows_.fetch_indexed(row.tid);
    if (!is_visible)
        return false;
    if (const uint64_t version = pg::tid_number(rows_.version());
        is_ranked_ ? given_.contains(version) : !given_.insert(version))
        return false;

    const bool is_not_number = row.part == Part::leading_not_numbers || row.part == Part::not_numbers;
    rows_.set_value({is_not_number ? std::numeric_limits<double>::quiet_NaN() : row.number,
                     row.part == Part::leading_nulls || row.part == Part::nulls});
    if (tests_when_given_ && !rows_.passes(TopKList::conditions)) {
        count_rejected_row();
        return false;
    }
    if (row.part == Part::numbers)
        last_number_ = row.number;
    return true;
}

// Searching the index

// An approximate search may find a row late, so all that the LIMIT wants are found before one is given.
void TopKSearch::gather() {
    const auto batch = [&] {
        const double rest = is_exact_ ? 1 : in_.wanted_rows - static_cast<double>(given_.size());
        return settings_.is_approximate ? rest
               : rows_.has_residual()   ? 1
                                        : std::min(rest, kMostAnnouncedRows);
    };
    while (search_ && static_cast<double>(queue_.rows().size()) < std::max(1.0, batch())) {
        CHECK_FOR_INTERRUPTS();
        choose_strategy();
        if (search_ && !is_search_open_)
            open_search();
        if (search_)
            read_hit();
    }
    queue_.put_in_order();
    // An approximate search has just read its rows from the table.
    if (!settings_.is_approximate && static_cast<double>(queue_.rows().size()) <= kMostAnnouncedRows)
        announce_queue();
}

void TopKSearch::announce_queue() {
    for (const QueuedRow& row : queue_.rows())
        rows_.fetcher().expect_page(row.tid);
    for (const QueuedRow& row : queue_.rows())
        rows_.fetcher().expect_row(row.tid, kRowHeadBytes);
}

void TopKSearch::begin_searches() {
    queue_.clear();
    hits_ = passed_ = 0;
    is_search_open_ = false;
    // With a NULL argument every value is NULL.
    const bool has_numbers = (in_.keys[0].sk_flags & SK_ISNULL) == 0;
    search_ = !has_numbers                                              ? Wanted::all
              : settings_.nulls_lead                                    ? Wanted::nulls
              : settings_.not_numbers_lead && settings_.has_not_numbers ? Wanted::not_numbers
                                                                        : Wanted::all;
}

void TopKSearch::open_search() {
    const double rows =
        std::min(trial_hits_ > 0 ? trial_hits_ : in_.wanted_rows / join_selectivity_ / pass_rate(),
                 costs_.search.index_rows);
    is_cut_at_radius_ = is_exact_ && settings_.is_approximate && search_ == Wanted::all && rows_.has_radius();
    index::set_goal(
        in_.scan, {.rows = is_exact_ ? 0 : static_cast<size_t>(std::ceil(rows)),
                   .is_exact = is_exact_,
                   .radius = is_cut_at_radius_ ? rows_.find_radius() : std::numeric_limits<float>::infinity(),
                   .takes_late_rows = true,
                   .allowed = allowed_ ? &*allowed_ : nullptr,
                   .selectivity = selectivity_,
                   .wanted = *search_});
    index_rescan(in_.scan, in_.keys + 1, in_.scan->numberOfKeys, in_.keys, 1);
    is_search_open_ = true;
    TopKStrategies& used = in_.strategies;
    (is_exact_ && settings_.is_approximate ? used.exact_by_index
     : allowed_                            ? used.index_within_bitmap
                                           : used.index) = true;
}

void TopKSearch::end_search() {
    is_search_open_ = false;
    if (search_ == Wanted::nulls && settings_.not_numbers_lead && settings_.has_not_numbers)
        search_ = Wanted::not_numbers;
    else if (search_ == Wanted::nulls || (search_ == Wanted::not_numbers && settings_.not_numbers_lead))
        search_ = Wanted::all;
    else
        search_.reset();
    queue_.release_late_rows();
}

bool TopKSearch::is_sought(Part part) const {
    if ((in_.keys[0].sk_flags & SK_ISNULL) != 0)
        return true;
    if (search_ == Wanted::all)
        return part >= Part::numbers;
    return search_ == Wanted::nulls ? part == Part::leading_nulls
                                    : part == Part::leading_not_numbers || part == Part::not_numbers;
}

void TopKSearch::read_hit() {
    if (index_getnext_tid(in_.scan, ForwardScanDirection) == nullptr)
        return is_cut_at_radius_ ? stop_at_radius() : end_search();
    const index::Hit& hit = index::last_hit(in_.scan);
    const RowValue value{hit.value, hit.is_null};
    const Part part = part_of(value);
    if (!is_sought(part))
        return;
    if ((part == Part::numbers || part == Part::late) && !rows_.is_within_radius(value))
        return stop_at_radius();
    ++hits_;
    const bool needs_test = rows_.has_residual() || in_.scan->xs_recheck;
    if (needs_test && !passes(hit, value))
        return;
    ++passed_;
    queue_.push(queued(value, needs_test ? rows_.version() : hit.tid, needs_test));
}

bool TopKSearch::passes(const index::Hit& hit, RowValue value) {
    if (!rows_.fetch_indexed(hit.tid))
        return false;
    rows_.set_value(value);
    // Testing a key computes its argument again, which the user's code must not see happen for a hidden row.
    if (settings_.is_under_policy && in_.scan->xs_recheck)
        return rows_.passes(TopKList::conditions);
    if ((in_.scan->xs_recheck && !rows_.passes(TopKList::comparisons)) ||
        (hit.needs_recheck && !rows_.passes(TopKList::matches)))
        return false;
    if (rows_.passes_residual())
        return true;
    count_rejected_row();
    return false;
}

// Under a policy the count would tell how many hidden rows hold a word.
void TopKSearch::count_rejected_row() const {
    if (!settings_.is_under_policy)
        InstrCountFiltered1(in_.node, 1);
}

void TopKSearch::stop_at_radius() {
    // The result is about to be short, which only an exact search may decide.
    if (settings_.is_approximate && !is_exact_) {
        is_exact_ = true;
        return begin_searches();
    }
    end_search();
    // NaN passes a lower bound on a similarity.
    if (settings_.has_not_numbers && !settings_.not_numbers_lead)
        search_ = Wanted::not_numbers;
}

// The choice of strategy

// The planner's estimate counts as much as one row that passed.
double TopKSearch::pass_rate() const {
    return (passed_ + 1) / (hits_ + 1 / expected_pass_rate_);
}

// A reader that has gone past the LIMIT is taken to want as many again.
double TopKSearch::rows_to_find() const {
    if (rows_.has_radius() && is_exact_)
        return passed_ + 1;
    const double wanted = in_.wanted_rows / join_selectivity_;
    return passed_ < wanted ? wanted - passed_ : passed_;
}

Cost TopKSearch::walk_cost() const {
    return std::min(rows_to_find() / pass_rate(), costs_.search.index_rows * selectivity_) * costs_.per_hit();
}

// Under a policy, a change would show in EXPLAIN ANALYZE, and tell that hidden rows hold a word.
bool TopKSearch::may_start_again() const {
    return settings_.may_change_strategy && (settings_.is_approximate || !settings_.is_under_policy);
}

// With no statistics for a condition, such as `tags ->> 'lang' = 'en'`, the planner guesses that few rows
// pass. If no bitmap can count them either, a short search tests the guess before a dear way is taken on its
// word.
bool TopKSearch::is_worth_a_trial() const {
    if (!may_start_again() || !rows_.has_residual() || in_.bitmap != nullptr || is_exact_ ||
        rows_.has_radius())
        return false;
    const Cost trial =
        costs_.search.filtered_start(selectivity_, false) + kTrialRows * rows_to_find() * costs_.per_hit();
    return std::min(walk_cost(), costs_.table) > kTrialsWorthSaving * trial;
}

// One row may pass by luck.
void TopKSearch::end_trial() {
    expected_pass_rate_ = std::max(expected_pass_rate_, (passed_ - 1) / hits_);
    trial_hits_ = 0;
    begin_searches();
}

// Leaves the index as soon as going on with it looks dearer than another way.
void TopKSearch::choose_strategy() {
    if (in_.must_avoid_index)
        return rank_exactly();
    if ((hits_ > 0 && !may_start_again()) || hits_ < trial_hits_)
        return;
    if (trial_hits_ > 0)
        end_trial();
    const auto index_cost = [&] {
        if (is_search_open_)
            return walk_cost();
        const bool sweeps = is_exact_ && settings_.is_approximate;
        return walk_cost() + (sweeps ? costs_.search.sweep(selectivity_, allowed_.has_value())
                                     : costs_.search.filtered_start(selectivity_, allowed_.has_value()));
    };
    if (in_.bitmap != nullptr && !bitmap_ && index_cost() > costs_.bitmap)
        read_bitmap();
    if (search_ && (walk_cost() > costs_.table || (bitmap_ && index_cost() > bitmap_rank_cost())))
        rank_exactly();
}

void TopKSearch::read_bitmap() {
    bitmap_.emplace().read(in_.bitmap, in_.scan->heapRelation, settings_.join);
    const bool is_for_join = OidIsValid(settings_.join.index);
    const auto count = static_cast<double>(bitmap_->rows.size());
    const double share = std::min(settings_.key_selectivity, count / costs_.search.index_rows);
    if (!(is_for_join || rows_.has_residual()) || !bitmap_->pages.empty())
        return;
    if (bitmap_rank_cost() < costs_.search.filtered_start(share, true))
        return rank_exactly();
    allowed_.emplace(bitmap_->rows.size());
    for (const RowBitmap::Row& row : bitmap_->rows)
        allowed_->insert(pg::tid_number(row.tid));
    selectivity_ = share;
    // The bitmap has done some of the work of the join, or of the other conditions.
    double& rate = is_for_join ? join_selectivity_ : expected_pass_rate_;
    rate = settings_.bitmap_decides ? 1 : std::min(1.0, rate * costs_.search.index_rows / count);
    begin_searches();
}

Cost TopKSearch::bitmap_rank_cost() const {
    return costs_.exact_over(static_cast<double>(bitmap_->rows.size()) +
                             static_cast<double>(bitmap_->pages.size()) * costs_.rows_per_page);
}

// Ranking without the index

void TopKSearch::rank_exactly() {
    queue_.clear();
    search_.reset();
    is_ranked_ = true;
    const auto rank_if_passes = [&] { rank_current_row(true); };
    if (!bitmap_ || bitmap_rank_cost() > costs_.table) {
        in_.strategies.exact_by_table = true;
        rows_.scan_pages(0, MaxBlockNumber, rank_if_passes);
    } else {
        in_.strategies.exact_by_bitmap = true;
        rank_bitmap_rows();
        const std::vector<BlockNumber>& pages = bitmap_->pages;
        for (size_t first = 0, last = 0; first < pages.size(); first = ++last) {
            while (last + 1 < pages.size() && pages[last + 1] == pages[last] + 1)
                ++last;
            rows_.scan_pages(pages[first], pages[last], rank_if_passes);
        }
    }
}

void TopKSearch::rank_bitmap_rows() {
    const std::vector<RowBitmap::Row>& rows = bitmap_->rows;
    for (size_t i = 0; i < rows.size() + 2 * kRowsAhead; ++i) {
        CHECK_FOR_INTERRUPTS();
        if (i < rows.size())
            rows_.fetcher().expect_page(rows[i].tid);
        if (i >= kRowsAhead && i - kRowsAhead < rows.size())
            rows_.fetcher().expect_row(rows[i - kRowsAhead].tid, BLCKSZ);
        if (i < 2 * kRowsAhead)
            continue;
        const RowBitmap::Row& row = rows[i - 2 * kRowsAhead];
        if (rows_.fetch_indexed(row.tid)) {
            const bool defers = row.needs_recheck && settings_.bitmap_decides && settings_.has_every_value;
            tests_when_given_ |= defers;
            rank_current_row(!defers && (row.needs_recheck || !settings_.bitmap_decides));
        }
    }
}

void TopKSearch::rank_current_row(bool needs_test) {
    RowValue value{};
    if (!needs_test) {
        value = rows_.compute_value(in_.keys[0]);
    } else if (!rows_.passes_all(in_.keys[0], value)) {
        count_rejected_row();
        return;
    }
    ++in_.strategies.rows_ranked;
    queue_.load(queued(value, rows_.version(), true));
}

}  // namespace braid::planner
