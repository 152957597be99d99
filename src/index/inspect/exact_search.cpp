#include "index/inspect/exact_search.h"

#include <algorithm>
#include <cmath>

#include "pg/detoast.h"

namespace braid::index {
namespace {

constexpr size_t kMaxResults = 50'000'000;
// A block's products are to stay in cache, and its multiplication is not cancellable.
constexpr size_t kBlockProducts = 128 * 1024;
// With fewer, it is quicker to compute every distance than to copy rows into a block.
constexpr size_t kLeastScreenedQueries = 8;

}  // namespace

void check_result_size(size_t queries, int k) {
    if (k < 1)
        throw Error(kInvalidParameter, "k must be at least 1");
    if (queries * k > kMaxResults)
        throw Error(kLimitExceeded,
                    strformat("the number of queries times k must be at most %zu", kMaxResults));
}

bool ExactSearch::Neighbor::operator<(const Neighbor& other) const {
    return distance < other.distance || (std::isnan(other.distance) && !std::isnan(distance));
}

ExactSearch::ExactSearch(types::VectorType type, Metric metric, Oid distance, std::vector<Datum> queries,
                         size_t k)
    : type_(type), queries_(std::move(queries)), k_(k), nearest_(queries_.size()) {
    pg::call(fmgr_info, distance, &distance_);
    const bool is_dense = type == types::VectorType::vector || type == types::VectorType::halfvec;
    if (!is_dense || !Screen::supports(metric) || queries_.size() < kLeastScreenedQueries)
        return;
    const int dims = types::dimensions_of(type, queries_[0]);
    Matrix floats(queries_.size(), dims);
    for (size_t query = 0; query < queries_.size(); ++query) {
        types::check_same_dimensions(type, dims, types::dimensions_of(type, queries_[query]));
        types::read_floats(type, queries_[query], floats[query]);
    }
    screen_.emplace(metric, std::move(floats));
    block_rows_ = std::clamp<size_t>(kBlockProducts / queries_.size(), 6, 96);
    floats_ = Matrix(0, dims);
    values_.resize(block_rows_);
}

void ExactSearch::add(RowId row, Datum value) {
    value = pg::detoast(value);
    if (!screen_) {
        for (size_t query = 0; query < queries_.size(); ++query) {
            check_interrupts();
            compare(row, value, query);
        }
        return;
    }
    types::check_same_dimensions(type_, types::dimensions_of(type_, value), static_cast<int>(floats_.dims()));
    const size_t slot = rows_.size();
    rows_.push_back(row);
    floats_.resize(slot + 1);
    types::read_floats(type_, value, floats_[slot]);
    values_[slot].assign(DatumGetPointer(value),
                         DatumGetPointer(value) + VARSIZE_ANY(DatumGetPointer(value)));
    if (rows_.size() == block_rows_)
        flush();
}

void ExactSearch::compare(RowId row, Datum value, size_t query) {
    const Neighbor found{
        DatumGetFloat8(pg::call(FunctionCall2Coll, &distance_, InvalidOid, value, queries_[query])), row};
    std::vector<Neighbor>& heap = nearest_[query];
    if (heap.size() == k_) {
        if (!(found < heap.front()))
            return;
        std::pop_heap(heap.begin(), heap.end());
        heap.pop_back();
    }
    heap.push_back(found);
    std::push_heap(heap.begin(), heap.end());
    if (screen_ && heap.size() == k_)
        screen_->set_limit(query, heap.front().distance);
}

void ExactSearch::flush() {
    screen_->run(floats_, [&](size_t slot, size_t query) {
        compare(rows_[slot], PointerGetDatum(values_[slot].data()), query);
    });
    rows_.clear();
}

std::vector<std::vector<ExactSearch::Neighbor>> ExactSearch::finish() {
    if (!rows_.empty())
        flush();
    for (std::vector<Neighbor>& heap : nearest_) {
        check_interrupts();
        std::sort_heap(heap.begin(), heap.end());
    }
    return std::move(nearest_);
}

}  // namespace braid::index
