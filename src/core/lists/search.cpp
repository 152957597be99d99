#include "core/lists/search.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "core/base/prefetch.h"
#include "core/error.h"
#include "core/simd/distance.h"
#include "core/simd/threshold.h"

namespace braid::lists {
namespace {

// A row is taken to be within this many errors above its estimate.
constexpr float kCeilingErrors = 2;
// Reading this much costs less than the query around it, and catches neighbours just over a list's border.
constexpr size_t kLeastRows = 1000;
constexpr size_t kLeastLists = 4;
// More neighbours are spread over more lists than their greater distance alone would say.
constexpr double kReachGrowth = 0.15;
// A filtered search scores this many times the rows that it had scored when it last found a nearer one.
constexpr uint64_t kFilterPatience = 3;

// Rotating moves a vector by a share of its whole length, which near rows far from the mean can feel. This
// much of the squared length covers what kRounding does not.
constexpr double kRotationRounding = 2e-7;
// So many lists are ranked at first, and their pages are announced so many at a time.
constexpr size_t kFirstRanks = 72;
constexpr size_t kExpectedLists = 8;

constexpr int kListBits = 24;
static_assert(size_t{kMaxTables} << kMaxHashBits <= size_t{1} << kListBits);

// Orders as the float does.
uint64_t sort_key(float score, uint32_t list) {
    const auto bits = std::bit_cast<uint32_t>(score);
    return uint64_t{(bits >> 31) != 0 ? ~bits : bits | 0x80000000} << kListBits | list;
}

}  // namespace

void Shortlist::offer(const ShortlistedRow& row, float ceiling) {
    if (row.estimate < floor_)
        return;
    ++offered_;
    if (test_ != nullptr && !test_->accepts(row.address))
        return;
    ++accepted_;
    if (!known_.insert(row.address.number()))
        return;
    rows_.push_back(row);
    if (ceiling < cutoff_) {
        if (ceilings_.size() == wanted_)
            ceilings_.pop();
        ceilings_.push(ceiling);
        if (ceilings_.size() == wanted_)
            cutoff_ = ceilings_.top();
    }
}

std::vector<ShortlistedRow> Shortlist::take() {
    std::erase_if(rows_, [&](const ShortlistedRow& row) { return row.bound > cutoff_; });
    return std::move(rows_);
}

Prober::Prober(const Model& model, std::span<const float> query)
    : model_(model),
      query_(model.transform().apply(Matrix(MatrixView::of_row(query)))),
      query_length_(static_cast<float>(std::sqrt(simd::inner_product(query, query)))),
      rotation_slack_(model.shape().rotation == RotationKind::none
                          ? 0
                          : static_cast<float>(kRotationRounding * simd::squared_norm(query_[0]))),
      scanner_(model.codec().scanner()),
      scores_(model.partitioner().lists()),
      offset_(query_.dims()),
      sums_(model.layout().capacity()),
      near_(sums_.size()),
      selected_(sums_.size()) {
    model.partitioner().score(query_[0], scores_.data());
    for (float& score : scores_)
        score = std::isfinite(score) ? score + 0.0F : 0;  // -0 would sort before 0
}

// Most searches read few of the lists, so only the best are sorted.
void Prober::rank_lists(size_t count) {
    std::vector<float> best(scores_.size() + simd::kKeepSlack);
    ranked_.resize(best.size());
    const float limit =
        count < scores_.size() ? simd::find_limit(scores_, kUnbounded, count, count + count / 4) : kUnbounded;
    ranked_.resize(simd::keep_below(scores_, limit, best.data(), ranked_.data()));
    std::vector<uint64_t> keys(ranked_.size());
    std::ranges::transform(best, ranked_, keys.begin(), sort_key);
    simd::sort_distinct(keys);
    std::ranges::transform(keys, ranked_.begin(), [](uint64_t key) { return key % (1 << kListBits); });
}

uint32_t Prober::list_at(size_t rank) {
    rank = std::min(rank, scores_.size() - 1);
    if (rank >= ranked_.size())
        rank_lists(std::max(kFirstRanks, 2 * rank));
    return ranked_[rank];
}

float Prober::squared_residual() {
    return static_cast<float>(simd::squared_l2(query_[0], model_.partitioner().origin(list_at(0))));
}

float Prober::remoteness(size_t rank, float distance) const {
    return model_.partitioner().remoteness({rank, scores_[ranked_[rank]] - scores_[ranked_[0]]}, distance);
}

void Prober::search(const Effort& effort, ListStore& store, Shortlist& shortlist) {
    set_margin(effort.margin);
    const uint64_t read_before = rows_read_;
    const uint64_t selected_before = rows_selected_;
    const auto passed = [&] {
        return static_cast<double>(rows_selected_ - selected_before) * shortlist.accepted_share();
    };
    uint64_t selected_at_last_gain = 0;
    const auto is_done = [&](size_t rank) {
        if (shortlist.cutoff() == kUnbounded)
            return false;
        if (effort.lists > 0)
            return rank >= effort.lists;
        if (rank < kLeastLists || passed() < kLeastRows)
            return false;
        // A filter may keep rows far from the query, where the order of the lists says little.
        if (shortlist.test() != nullptr &&
            rows_selected_ - selected_before < kFilterPatience * selected_at_last_gain)
            return false;
        // Under a filter, the wanted rows are the survivors of many more neighbours.
        const double share = passed() / static_cast<double>(rows_read_ - read_before);
        const double growth =
            std::pow(static_cast<double>(shortlist.wanted()) / share / kMeasuredRows, kReachGrowth);
        return remoteness(rank, shortlist.cutoff()) > effort.reach * growth;
    };
    size_t rank = 0;
    for (; rank < scores_.size() && !is_done(rank); ++rank) {
        const float before = shortlist.cutoff();
        read_list(rank, store, shortlist);
        if (shortlist.cutoff() < before)
            selected_at_last_gain = rows_selected_ - selected_before;
    }
    if (model_.has_stray_list() && (rank == scores_.size() || may_want_strays(shortlist.cutoff()))) {
        const uint32_t list = model_.stray_list();
        store.read(list, list, [&](const Block& block) { read_block(block, list, 0, shortlist); });
    }
}

// A stray may have the largest product with any query. It is near only to one that fits no centroid well, or
// that has to look far.
bool Prober::may_want_strays(float cutoff) {
    constexpr float kShareOfLimit = 0.65F;
    return model_.shape().metric == Metric::inner_product ||
           !(std::max(squared_residual(), cutoff) < kShareOfLimit * model_.stray_limit(list_at(0)));
}

void Prober::search_deeply(float margin, ListStore& store, Shortlist& shortlist) {
    constexpr size_t kPatience = 6;
    constexpr size_t kLeastDepth = 48;
    set_margin(margin);
    size_t depth = std::clamp(scores_.size() / kPatience, kPatience * 2, kLeastDepth);
    for (size_t rank = 0; rank < std::min(depth, scores_.size()); ++rank) {
        const float before = shortlist.cutoff();
        read_list(rank, store, shortlist);
        if (shortlist.cutoff() < before || before == kUnbounded)
            depth = std::max(depth, kPatience * (rank + 1));
    }
}

void Prober::set_margin(float margin) {
    is_strict_ = !model_.is_lossy() || margin == kUnbounded;
    margin_ = is_strict_ ? 1 : margin;
    origin_ = anchor_ = nullptr;
}

void Prober::aim_at(uint32_t list) {
    const std::span<const float> origin = model_.origin(list);
    if (std::exchange(origin_, origin.data()) == origin.data())
        return;
    const ModelShape& shape = model_.shape();

    float length = query_length_;
    if (model_.compares_offsets()) {
        simd::add_scaled(query_[0], -1, origin_, offset_.data());
        terms_.base = static_cast<float>(simd::inner_product(offset_, offset_));
        length = std::sqrt(terms_.base);
        // The operator rounds a cosine near 1 far more coarsely than we round a small distance.
        slack_ = kRounding * (terms_.base + (shape.metric == Metric::cosine ? 0.25F : 0)) + rotation_slack_;
    } else if (shape.metric == Metric::inner_product) {
        terms_.base = -static_cast<float>(simd::inner_product(query_[0], origin));
        slack_ = kRounding * length * static_cast<float>(std::sqrt(simd::inner_product(origin, origin)));
    } else {
        terms_.base = 0;
    }
    slack_ = std::max(slack_, kLeastDistance);
    terms_.base -= slack_;
    // A quantizer's error points in a random direction, so as a rule little of it lies along the query.
    terms_.error_factor = is_strict_ ? length : length / std::sqrt(static_cast<float>(offset_.size()));

    const bool is_shared = model_.shares_table(list);
    const std::span<const float> target = is_shared ? query_[0] : offset_;
    const float* anchor = is_shared ? target.data() : origin_;
    if (std::exchange(anchor_, anchor) == anchor)
        return;
    terms_.sum_offset = 0;
    const float rounding = scanner_->aim(target, terms_);
    if (is_strict_ && model_.is_lossy())
        terms_.sum_offset += rounding + kRounding * std::sqrt(simd::squared_norm(target));
}

void Prober::read_list(size_t rank, ListStore& store, Shortlist& shortlist) {
    check_interrupts();
    if (rank % kExpectedLists == 0) {
        std::array<uint32_t, kExpectedLists> coming{};
        for (size_t i = 0; i < coming.size(); ++i)
            coming[i] = list_at(rank + 1 + i);
        store.expect(coming);
    }
    const uint32_t next = list_at(rank + 1);
    prefetch(model_.partitioner().origin(next).data(), offset_.size() * sizeof(float));
    const uint32_t list = list_at(rank);
    store.read(list, next,
               [&](const Block& block) { read_block(block, list, static_cast<uint32_t>(rank), shortlist); });
}

void Prober::read_block(const Block& block, uint32_t list, uint32_t rank, Shortlist& shortlist) {
    const size_t rows = block.rows;
    const RowTest* test = shortlist.test();
    const size_t count =
        test != nullptr ? test->select(model_.layout().filters(block.bytes), rows, selected_.data()) : rows;
    rows_read_ += rows;
    rows_selected_ += count;
    if (test != nullptr)
        prefetch(model_.layout().filters(block.bytes) + block.ahead, rows * model_.layout().filter_bytes());
    if (count == 0)
        return;
    aim_at(list);
    const size_t group = model_.codec().group_rows();
    const std::span<const uint32_t> selected(selected_.data(), count == rows ? 0 : count);
    if (2 * count * std::min<size_t>(group, 8) > rows) {
        read_rows(block, 0, rows, selected, rank, shortlist);
        return;
    }
    // Few rows pass, so only their groups are read.
    size_t end = 0;
    for (const uint32_t slot : selected) {
        if (slot < end)
            continue;
        const size_t first = slot / group * group;
        end = std::min(rows, first + group);
        read_rows(block, first, end - first, selected, rank, shortlist);
    }
}

// `selected` is empty if all rows are.
void Prober::read_rows(const Block& block, size_t first, size_t count, std::span<const uint32_t> selected,
                       uint32_t rank, Shortlist& shortlist) {
    const BlockLayout& layout = model_.layout();
    const simd::RowTermArrays terms = layout.terms(block.bytes, first);
    scanner_->sum(block.bytes + first * layout.code_bytes(), count, block.ahead, sums_.data());
    const size_t near = simd::estimate_rows(terms, block.ahead, terms_, margin_, shortlist.cutoff(),
                                            {sums_.data(), count}, near_.data());
    auto next_selected = selected.begin();
    for (const uint32_t place : std::span(near_.data(), near)) {
        const size_t slot = first + place;
        while (next_selected != selected.end() && *next_selected < slot)
            ++next_selected;
        if (!selected.empty() && (next_selected == selected.end() || *next_selected != slot))
            continue;
        const float estimate = sums_[place];
        const float error = terms.errors[place] * terms_.error_factor;
        float bound = estimate - margin_ * error;
        float ceiling =
            estimate + kCeilingErrors * (error + slack_ + kRounding * std::abs(terms.biases[place]));
        // Where floats overflowed, only the exact distance can tell.
        if (!std::isfinite(bound))
            bound = -kUnbounded;
        if (!std::isfinite(ceiling) || (is_strict_ && model_.is_lossy()))
            ceiling = kUnbounded;
        if (bound <= shortlist.cutoff())
            shortlist.offer({bound, estimate, error, rank, layout.addresses(block.bytes)[slot]}, ceiling);
    }
}

}  // namespace braid::lists
