#include "index/table/reranker.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <queue>

#include "core/vector/metric.h"
#include "index/table/row_reader.h"
#include "pg/detoast.h"

namespace braid::index {
namespace {

// What a scan that is not told the LIMIT prepares for first.
constexpr size_t kFirstRows = 10;

struct RankedRow {
    double value;
    ItemPointerData tid;
};

struct FartherRow {
    bool operator()(const RankedRow& a, const RankedRow& b) const { return a.value > b.value; }
};
struct FartherCandidate {
    bool operator()(const Candidate& a, const Candidate& b) const { return a.bound > b.bound; }
};
using RowQueue = std::priority_queue<RankedRow, std::vector<RankedRow>, FartherRow>;

class Reranker final : public Search {
public:
    Reranker(const SearchRequest& request, std::unique_ptr<CandidateSource> source)
        : source_(std::move(source)),
          reader_(request.heap, request.index, request.snapshot),
          order_(request.order),
          query_(query_vector(request)),
          goal_(request.goal),
          counts_(request.counts) {}

    bool next(Hit& hit) override {
        while (true) {
            check_interrupts();
            if (has_more_ && (used_ >= covered_ || (ranked_.empty() && !has_near_candidate())))
                extend();
            else if (has_near_candidate() &&
                     (ranked_.empty() || pending_.front().bound < scaled(ranked_.top())))
                rank(pop_candidate());
            else if (!ranked_.empty())
                return give(ranked_, hit);
            else if (!late_.empty())
                return give(late_, hit);
            else
                return give_distanceless(hit);
        }
    }

    void close() override { reader_.close(); }

private:
    bool has_near_candidate() const { return !pending_.empty() && pending_.front().bound != kNoDistance; }

    // Rounded up, so that a bound that ties with the value is not taken for a larger one. It stays above the
    // lowest float, which is the bound of a row that has none.
    float scaled(const RankedRow& row) const {
        const bool is_squared = order_->sk_strategy == static_cast<int>(Metric::l2);
        const auto value = static_cast<float>(is_squared ? row.value * row.value : row.value);
        return value == 0
                   ? value
                   : std::nextafter(std::max(value, std::numeric_limits<float>::lowest()), kNoDistance);
    }

    void extend() {
        covered_ = covered_ == 0 ? (goal_.rows > 0 ? goal_.rows : kFirstRows) : 2 * covered_;
        const size_t before = pending_.size();
        has_more_ = source_->extend(covered_, pending_);
        if (pending_.size() != before)
            std::make_heap(pending_.begin(), pending_.end(), FartherCandidate{});
        // Such rows come last from the source, so no more of it is needed until they are used up.
        if (!has_near_candidate() && !pending_.empty())
            has_more_distanceless_ = std::exchange(has_more_, false);
    }

    ItemPointerData pop_candidate() {
        std::pop_heap(pending_.begin(), pending_.end(), FartherCandidate{});
        const ItemPointerData tid = pending_.back().tid;
        pending_.pop_back();
        return tid;
    }

    void rank(ItemPointerData tid) {
        if (!seen_.insert(pg::tid_number(tid)))
            return;
        ++counts_.reranked;
        double value = 0;
        // The next candidate is the heap's root, and the one after is a child of it.
        std::array<ItemPointerData, 3> coming{};
        const size_t known = std::min(coming.size(), pending_.size());
        for (size_t i = 0; i < known; ++i)
            coming[i] = pending_[i].tid;
        const auto measure = [&](Datum vector) {
            value = DatumGetFloat8(FunctionCall2Coll(const_cast<FmgrInfo*>(&order_->sk_func),
                                                     order_->sk_collation, vector, query_));
        };
        const RowReader::Found found = reader_.read(tid, measure, std::span(coming).first(known));
        if (found == RowReader::Found::no_row) {
            ++used_;
        } else if (found == RowReader::Found::null) {
            nulls_.push_back(tid);
        } else if (std::isnan(value)) {
            not_numbers_.push_back(tid);
        } else if (value < last_value_ && !goal_.takes_late_rows) {
            ++used_;
            late_.push({value, tid});
        } else {
            ranked_.push({value, tid});
        }
    }

    bool give(RowQueue& rows, Hit& hit) {
        hit = {.tid = rows.top().tid, .value = rows.top().value, .is_late = rows.top().value < last_value_};
        rows.pop();
        last_value_ = std::max(last_value_, hit.value);
        ++used_;
        return true;
    }

    // NaN sorts after every number, and NULL after NaN.
    bool give_distanceless(Hit& hit) {
        while (not_numbers_.empty() && (!pending_.empty() || has_more_distanceless_)) {
            check_interrupts();
            if (pending_.empty()) {
                has_more_distanceless_ = source_->extend(++covered_, pending_);
            } else if (query_ != 0) {
                rank(pop_candidate());
                if (!ranked_.empty() || !late_.empty())
                    return give(ranked_.empty() ? late_ : ranked_, hit);
            } else if (const ItemPointerData tid = pop_candidate(); seen_.insert(pg::tid_number(tid))) {
                hit = {.tid = tid, .is_null = true};
                return true;
            }
        }
        const bool is_null = not_numbers_.empty();
        std::vector<ItemPointerData>& rows = is_null ? nulls_ : not_numbers_;
        if (rows.empty())
            return false;
        hit = {.tid = rows.back(), .value = std::numeric_limits<double>::quiet_NaN(), .is_null = is_null};
        rows.pop_back();
        return true;
    }

    std::unique_ptr<CandidateSource> source_;
    RowReader reader_;
    const ScanKeyData* order_;
    Datum query_;
    SearchGoal goal_;
    SearchCounts& counts_;

    // The source has vouched for the nearest covered_ rows, of which used_ were given, dead or late.
    size_t covered_ = 0;
    size_t used_ = 0;
    bool has_more_ = true;
    bool has_more_distanceless_ = false;
    double last_value_ = -std::numeric_limits<double>::infinity();

    std::vector<Candidate> pending_;  // a heap, nearest bound first
    IdSet<uint64_t> seen_;
    RowQueue ranked_;
    RowQueue late_;
    std::vector<ItemPointerData> not_numbers_;
    std::vector<ItemPointerData> nulls_;
};

}  // namespace

std::unique_ptr<Search> rerank(const SearchRequest& request, std::unique_ptr<CandidateSource> source) {
    return std::make_unique<Reranker>(request, std::move(source));
}

float radius_bound(const SearchRequest& request) {
    const float radius = request.goal.radius;
    const bool is_squared =
        request.order != nullptr && request.order->sk_strategy == static_cast<int>(Metric::l2);
    return std::nextafter(is_squared ? radius * radius : radius, kNoDistance);
}

Datum query_vector(const SearchRequest& request) {
    if (request.order == nullptr || (request.order->sk_flags & SK_ISNULL) != 0)
        return 0;
    return pg::detoast(request.order->sk_argument);
}

}  // namespace braid::index
