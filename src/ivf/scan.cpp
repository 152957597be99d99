#include <cmath>

#include "index/filter/tree_scan.h"
#include "index/table/reranker.h"
#include "ivf/options.h"
#include "ivf/table_vectors.h"
#include "ivf/verbs.h"

namespace braid::ivf {
namespace {

// Each round of a deepening scan starts over, so it looks this far ahead of what was asked for.
constexpr size_t kLookAhead = 2;
// A scan that has deepened to this share of the rows reads every list from then on.
constexpr size_t kDeepShare = 64;

class FilterTest final : public lists::RowTest {
public:
    FilterTest(const index::Filter& filter, size_t width) : filter_(filter), width_(width) {}

    size_t select(const std::byte* filters, size_t rows, uint32_t* slots) const override {
        return filter_.select(filters, width_, rows, slots);
    }
    bool accepts(lists::RowAddress address) const override {
        return filter_.allowed() == nullptr || filter_.allowed()->contains(address.number());
    }

private:
    const index::Filter& filter_;
    size_t width_;
};

// A generation, as one scan sees it.
struct Part {
    std::shared_ptr<Generation> generation;
    uint32_t first_list;  // the rows of earlier lists were in the next generation when the scan began
    lists::Effort effort;
    std::unique_ptr<lists::Prober> prober{};
};

class ListSource final : public index::CandidateSource {
public:
    ListSource(lists::Family family, const index::SearchRequest& request)
        : index_(request.index),
          filter_(request.filter),
          test_(request.filter, index::filter_width(index_)),
          counts_(request.counts),
          is_exact_(request.goal.is_exact),
          radius_(index::radius_bound(request)),
          is_exhausted_(request.goal.wanted != index::SearchGoal::Wanted::all) {
        const index::VectorColumn column = index::VectorColumn::of(index_);
        scale_ = column.metric == Metric::cosine ? 0.5F : 1;
        std::vector<float> query;
        const Datum argument = index::query_vector(request);
        has_distances_ = argument != 0 && read_vector(index_, column, argument, 0, query);

        const Meta meta = read_meta(index_);
        rows_ = meta.counts.rows;
        has_distanceless_ = meta.distanceless.head != InvalidBlockNumber && radius_ == index::kNoDistance;
        add_part(family, meta.current, 0);
        add_part(family, meta.previous, meta.progress.next.list);
        for (Part& part : parts_) {
            const lists::Model& model = part.generation->model();
            if (argument != 0)
                types::check_same_dimensions(column.type, static_cast<int>(model.shape().dims),
                                             static_cast<int>(query.size()));
            if (has_distances_ && !is_exhausted_)
                part.prober = std::make_unique<lists::Prober>(model, query);
        }
        counts_.strategy = is_exact_ || meta.current.is_trained == 0 ? "every list" : "nearest lists";
    }

    bool extend(size_t rows, std::vector<index::Candidate>& out) override {
        if (has_distances_ && !is_exhausted_) {
            if (rows > covered_)
                search(rows, out);
            return !is_exhausted_ || has_distanceless_;
        }
        if (!has_distances_ && give_next_list(out))
            return true;
        give_all(DistancelessList(index_).list(), out);
        return false;
    }

private:
    void add_part(lists::Family family, const GenerationInfo& info, uint32_t first_list) {
        if (!info.exists())
            return;
        Part& part = parts_.emplace_back(Part{Generation::open(index_, info), first_list, {}});
        if (is_exact_)
            return;
        part.effort = measured_effort(info, target_recall_of(index_, family));
        part.effort.lists = lists_to_probe(index_, family, part.generation->model().partitioner());
    }

    // A set number of probes is for the first round. Later ones need more.
    lists::Effort deepened(lists::Effort effort) const {
        if (covered_ > first_covered_ && covered_ * kDeepShare >= rows_)
            return {.margin = effort.margin};
        const double growth = std::sqrt(static_cast<double>(covered_) / static_cast<double>(first_covered_));
        effort.lists = static_cast<size_t>(std::ceil(static_cast<double>(effort.lists) * growth));
        return effort;
    }

    void search(size_t rows, std::vector<index::Candidate>& out) {
        covered_ = covered_ == 0 ? std::max(rows, lists::kMeasuredRows) : kLookAhead * rows;
        if (first_covered_ == 0)
            first_covered_ = covered_;
        lists::Shortlist shortlist(is_exact_ ? SIZE_MAX : covered_, filter_.accepts_all() ? nullptr : &test_);
        shortlist.ignore_farther_than(radius_ / scale_);
        for (Part& part : parts_) {
            PageStore store(index_, *part.generation, part.first_list);
            const uint64_t read_before = part.prober->rows_read();
            part.prober->search(deepened(part.effort), store, shortlist);
            counts_.visited += part.prober->rows_read() - read_before;
        }
        is_exhausted_ = is_exact_ || shortlist.cutoff() == lists::kUnbounded;
        const std::vector<lists::ShortlistedRow> found = shortlist.take();
        out.reserve(out.size() + found.size());
        for (const lists::ShortlistedRow& row : found)
            out.push_back({row.bound * scale_, tid_of(row.address)});
    }

    // For a query that has no distance to any row. False if no list is left.
    bool give_next_list(std::vector<index::Candidate>& out) {
        for (const size_t known = out.size(); !parts_.empty() && out.size() == known;) {
            Part& part = parts_.back();
            if (part.first_list < part.generation->lists_per_table())
                give_all(part.generation->list(index_, part.first_list++), out);
            else
                parts_.pop_back();
        }
        return !parts_.empty();
    }

    void give_all(const List& list, std::vector<index::Candidate>& out) const {
        list.walk([&](const pg::LockedPage& page) {
            const std::byte* filter_bytes = list.layout().filters(block_of(page));
            for (const lists::RowAddress address : addresses_in(page, list.layout())) {
                if (filter_.accepts(filter_bytes, tid_of(address)))
                    out.push_back({index::kNoDistance, tid_of(address)});
                filter_bytes += list.layout().filter_bytes();
            }
        });
    }

    Relation index_;
    const index::Filter& filter_;
    FilterTest test_;
    index::SearchCounts& counts_;
    bool is_exact_;
    float radius_;
    bool is_exhausted_;  // no more rows that have a distance are to be given
    float scale_;        // from the model's distances to the reranker's
    bool has_distances_;
    bool has_distanceless_;
    uint64_t rows_;
    std::vector<Part> parts_;

    size_t first_covered_ = 0;
    size_t covered_ = 0;
};

BlockNumber distanceless_pages(Relation index) {
    const BlockNumber tail = read_meta(index).distanceless.tail;
    return tail == InvalidBlockNumber ? 0 : pg::lock_page(index, tail, kListPage).tag().label + 1;
}

// If it were left to the rows, the error would tell whether one that a policy hides passes the filter.
void check_query_dimensions(const index::SearchRequest& request) {
    const index::VectorColumn column = index::VectorColumn::of(request.index);
    const int given = types::dimensions_of(column.type, index::query_vector(request));
    if (column.declared_dimensions > 0)
        types::check_same_dimensions(column.type, column.declared_dimensions, given);
    else if (const Meta meta = read_meta(request.index); meta.current.exists())
        types::check_same_dimensions(
            column.type,
            static_cast<int>(Generation::open(request.index, meta.current)->model().shape().dims), given);
}

}  // namespace

std::unique_ptr<index::Search> search(lists::Family family, const index::SearchRequest& request) {
    std::unique_ptr<index::CandidateSource> few =
        index::list_if_few(request, [&] { return distanceless_pages(request.index); });
    if (!few)
        return index::rerank(request, std::make_unique<ListSource>(family, request));
    check_query_dimensions(request);
    return index::rerank(request, std::move(few));
}

}  // namespace braid::ivf
