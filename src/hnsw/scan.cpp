// A scan walks the graph while that is the cheaper way to the rows that it is asked for, and then sweeps
// every page, or the rows that the filter tree lists. Only those two are sure to give every row.
#include <cmath>

#include "hnsw/options.h"
#include "hnsw/points.h"
#include "hnsw/searcher.h"
#include "hnsw/tune.h"
#include "hnsw/verbs.h"
#include "index/filter/tree_scan.h"
#include "index/speeds.h"
#include "index/table/reranker.h"

namespace braid::hnsw {
namespace {

using index::Candidate;

// How many standard deviations of a code's error a bound allows for.
constexpr float kWalkDeviations = 2;
constexpr float kSketchDeviations = 3;
constexpr float kSweepDeviations = 6;

// Rough costs in nanoseconds, for the choice between the two.
constexpr double kExpansionCost = 700;
constexpr double kPageCost = 70;
constexpr double kSlotTestCost = 8;
constexpr double kRowCost = 25;
// The filter tree's list misses no row, and a filtered walk often has to be widened again.
constexpr double kListingPreference = 3;

// With no order, the first rows should not wait for the last.
constexpr BlockNumber kUnorderedPages = 8;

class Source final : public index::CandidateSource {
public:
    explicit Source(const index::SearchRequest& request)
        : graph_(request.index),
          filter_(request.filter),
          goal_(request.goal),
          counts_(request.counts),
          radius_(index::radius_bound(request)),
          listed_(request, index::kPlacedRowNanoseconds),
          next_bare_(graph_.meta().bare_pages) {
        const Options options = Options::of(request.index);
        chosen_width_ = options.chosen_width();
        measured_width_ = width_for(graph_.meta(), options.target_recall);
        const Datum query = index::query_vector(request);
        if (query == 0 || graph_.meta().codec_count == 0)
            return;
        const auto column = index::VectorColumn::of(request.index);
        const Vector vector(column, query);
        types::check_same_dimensions(column.type, static_cast<int>(graph_.meta().space.dimensions),
                                     static_cast<int>(vector.dimensions()));
        graph::Point point;
        if (!vector.place(graph_.space(), point))
            return;
        if (goal_.wanted == index::SearchGoal::Wanted::all)
            searcher_.emplace(graph_, point, graph::Query::Purpose::answer);
        else
            next_block_ = graph_.meta().page_count;
    }

    bool extend(size_t rows, std::vector<Candidate>& out) override {
        const BlockNumber pages = graph_.meta().page_count;
        if (searcher_ && next_block_ == 1 && !goal_.is_exact && walk(rows, out))
            return true;
        if (searcher_ && next_block_ < pages && listed_.completes_within(sweep_cost(0))) {
            counts_.strategy = "filter tree";
            give_listed(out);
            return false;
        }
        if (next_block_ < pages) {
            counts_.strategy = "sweep";
            sweep(searcher_ ? pages : std::min(pages, next_block_ + kUnorderedPages), out);
            return true;
        }
        // The filter tree gets as much time as the rows with no vector have taken.
        if (goal_.wanted != index::SearchGoal::Wanted::all && next_bare_ != InvalidBlockNumber &&
            listed_.completes_within(bare_pages_read_ * index::kNullPageNanoseconds)) {
            give_listed(out);
            return false;
        }
        ++bare_pages_read_;
        return radius_ == index::kNoDistance && give_bare_page(out);
    }

private:
    struct TwinChain {
        NodeId next;
        float rank;
        float bound;
    };

    bool accepts(const ReadSlots& slots, size_t slot) const {
        return slots[slot].has_row() && filter_.accepts(slots.filter_bytes(slot), slots[slot].tid);
    }

    // The beam for `rows` rows, when the last of them stands at `depth` among all the nodes.
    double width_needed(double rows, double depth) const {
        const double plain =
            chosen_width_ > 0 ? std::max<double>(chosen_width_, rows)
                              : std::max(measured_width_ * std::sqrt(std::max(rows / 10, 1.0)), 1.5 * rows);
        return depth <= rows ? plain : std::max(plain * std::sqrt(depth / rows), 1.5 * depth);
    }

    double sweep_cost(double selectivity) const {
        const double per_slot = (filter_.allowed() != nullptr ? kSlotTestCost : 0) + selectivity * kRowCost;
        return graph_.meta().page_count * kPageCost + graph_.meta().capacity * per_slot;
    }

    // False if the sweep has to take over.
    bool walk(size_t rows, std::vector<Candidate>& out) {
        follow_twins(rows, out);
        while (true) {
            // The planner's estimate counts for as much as a few dozen nodes seen.
            constexpr double kPriorNodes = 32;
            const auto wanted = static_cast<double>(rows);
            const double selectivity =
                filter_.accepts_all()
                    ? 1
                    : (static_cast<double>(ranks_.size()) + kPriorNodes * goal_.selectivity) /
                          (static_cast<double>(expanded_) + kPriorNodes);
            const bool has_enough = ranks_.size() >= rows;
            const float last = has_enough ? last_rank(rows) : 0;
            const double depth = has_enough ? depth_of(last) : wanted / std::min(selectivity, 1.0);
            double width = width_needed(wanted, filter_.accepts_all() ? wanted : depth);
            if (has_enough && chosen_width_ == 0 && is_blurred(last))
                width = std::max(width, 2 * static_cast<double>(width_));
            if (has_enough && width <= 1.1 * static_cast<double>(width_))
                return true;
            if (searcher_->beam().size() < width_ || width * kExpansionCost > sweep_cost(selectivity) ||
                listed_.completes_within(kListingPreference * width * kExpansionCost))
                return false;
            // A guess at the depth may be far too high, so the first steps towards it are short.
            const double step =
                has_enough
                    ? width
                    : std::clamp(width, 1.5 * static_cast<double>(width_),
                                 4 * std::max(static_cast<double>(width_), width_needed(wanted, wanted)));
            widen(static_cast<size_t>(std::ceil(step)), out);
            follow_twins(rows, out);
        }
    }

    // Of the last of the nearest `rows` rows given.
    float last_rank(size_t rows) {
        const auto last = ranks_.begin() + static_cast<ptrdiff_t>(rows - 1);
        std::nth_element(ranks_.begin(), last, ranks_.end());
        return *last;
    }
    double depth_of(float rank) const {
        return static_cast<double>(searcher_->beam().count_nearer(rank) + 1);
    }

    // The measured width takes the codes at their word. Where they cannot tell the edge of the beam from
    // the rows wanted, as after drift or for a hashed vector, rows outside it may well be nearer.
    bool is_blurred(float last) const {
        double margin = margin_count_ > 0 ? margins_ / margin_count_ : 0;
        // An older codec may misplace all of its rows alike, so that none of them is in the beam.
        for (size_t number = 0; number < graph_.newest_codec(); ++number) {
            if (!graph_.meta().codecs[number].is_retired)
                margin = std::max<double>(margin,
                                          searcher_->query(number).margin_nearby(last, kSweepDeviations / 2));
        }
        const graph::Walk& beam = searcher_->beam();
        return beam.size() > 0 && beam[beam.size() - 1].rank - last < margin;
    }

    void widen(size_t width, std::vector<Candidate>& out) {
        counts_.strategy = filter_.accepts_all() ? "graph" : "filtered graph";
        const size_t visited = searcher_->visited_count();
        searcher_->descend(0, descent_width(width));
        width_ = width;
        const float deviations = graph_.meta().space.is_sketch() ? kSketchDeviations : kWalkDeviations;
        searcher_->run(width, [&](Neighbour node, const ReadSlots& slots) {
            ++expanded_;
            const Slot& slot = slots[slot_of(node.node)];
            const graph::Query* query = searcher_->query_for(slot, slots);
            const bool is_accepted = accepts(slots, slot_of(node.node));
            if (query == nullptr || (!is_accepted && slot.next == kNoNode))
                return;
            const float margin = query->margin(slot.code(), slot.squared_length, node.rank, deviations);
            const float bound = query->bound(node.rank, margin);
            if (std::isfinite(margin)) {
                margins_ += margin;
                ++margin_count_;
            }
            if (is_accepted) {
                out.push_back({bound, slot.tid});
                ranks_.push_back(node.rank);
            }
            if (slot.next != kNoNode)
                twins_.push_back({slot.next, node.rank, bound});
        });
        counts_.visited += searcher_->visited_count() - visited;
    }

    // Twins tie, so no chain needs to give more than `rows` at a time.
    void follow_twins(size_t rows, std::vector<Candidate>& out) {
        for (TwinChain& chain : twins_) {
            for (size_t given = 0; chain.next != kNoNode && given < rows;) {
                check_interrupts();
                const NodeId twin = std::exchange(chain.next, kNoNode);
                if (!seen_twins_.insert(twin))
                    break;
                const SlotPage locked = graph_.lock(twin);
                const Slot& slot = locked.slots[slot_of(twin)];
                if (slot.role != Role::twin)
                    break;
                chain.next = slot.next;
                if (accepts(locked.slots, slot_of(twin))) {
                    out.push_back({chain.bound, slot.tid});
                    ranks_.push_back(chain.rank);
                    ++given;
                }
            }
        }
        std::erase_if(twins_, [](const TwinChain& chain) { return chain.next == kNoNode; });
    }

    void sweep(BlockNumber end, std::vector<Candidate>& out) {
        constexpr BlockNumber kPagesAhead = 4;
        for (; next_block_ < end; ++next_block_) {
            check_interrupts();
            graph_.prefetch_filter_bytes(next_block_ + kPagesAhead);
            const std::optional<SlotPage> locked = graph_.lock_if_slots(next_block_);
            if (locked && !locked->slots.is_bare())
                give_page(locked->slots, out);
        }
    }

    // The list has the bare rows too, which have no code.
    void give_listed(std::vector<Candidate>& out) {
        constexpr size_t kBatch = 16;
        const std::vector<index::ListedRow>& rows = listed_.rows();
        for (size_t first = 0; first < rows.size(); first += kBatch) {
            check_interrupts();
            const size_t count = std::min(kBatch, rows.size() - first);
            std::array<NodeId, kBatch> nodes;
            std::array<float, kBatch> bounds;
            std::array<bool, kBatch> is_wanted;
            for (size_t i = 0; i < count; ++i)
                nodes[i] = rows[first + i].place;
            graph_.peek({nodes.data(), count}, [&](size_t i, const Slot* slot, size_t codec) {
                bounds[i] = index::kNoDistance;
                is_wanted[i] = slot == nullptr || searcher_;
                if (slot != nullptr && searcher_) {
                    const graph::Query& query = searcher_->query(codec);
                    bounds[i] = sweep_bound(query, *slot, query.rank(slot->code(), slot->squared_length));
                }
            });
            for (size_t i = 0; i < count; ++i)
                if (is_wanted[i] && bounds[i] <= radius_)
                    out.push_back({bounds[i], rows[first + i].tid});
        }
        counts_.visited += rows.size();
    }

    bool give_bare_page(std::vector<Candidate>& out) {
        if (next_bare_ == InvalidBlockNumber)
            return false;
        const SlotPage locked = graph_.lock(node_at(next_bare_, 0));
        // The chain runs from the newest page to the oldest.
        const BlockNumber next = locked.slots.head().next_bare;
        if (!locked.slots.is_bare() || (next != InvalidBlockNumber && next >= next_bare_))
            throw pg::corruption(graph_.index(),
                                 strformat("Block %u is out of place in its chain.", next_bare_));
        next_bare_ = next;
        give_page(locked.slots, out);
        return true;
    }

    void give_page(const ReadSlots& slots, std::vector<Candidate>& out) {
        std::array<uint32_t, kMaxSlots> passed;
        const size_t count =
            filter_.select(slots.filter_bytes(0), graph_.meta().filter_width, slots.count(), passed.data());
        for (const uint32_t position : std::span(passed).first(count)) {
            const Slot& slot = slots[position];
            if (!slot.has_row() ||
                (filter_.allowed() != nullptr && !filter_.allowed()->contains(pg::tid_number(slot.tid))))
                continue;
            ++counts_.visited;
            if (!searcher_ || slots.is_bare()) {
                out.push_back({index::kNoDistance, slot.tid});
            } else if (const graph::Query* query = searcher_->query_for(slot, slots)) {
                const float rank = query->rank(slot.code(), slot.squared_length);
                if (const float bound = sweep_bound(*query, slot, rank); bound <= radius_)
                    out.push_back({bound, slot.tid});
            }
        }
    }

    // Hashing a sparse vector can err by any amount, however rarely, and so can a codebook on rows unlike its
    // sample. An exact search trusts the bounds of neither.
    float sweep_bound(const graph::Query& query, const Slot& slot, float rank) const {
        const graph::SpaceShape& space = graph_.meta().space;
        if (goal_.is_exact && (space.folded < space.dimensions || (space.is_bits() && space.is_sketch()) ||
                               graph_.meta().codecs[slot.codec].quantizer == graph::Quantizer::pq))
            return -graph::kUnreachable;
        return query.bound(rank, query.margin(slot.code(), slot.squared_length, rank, kSweepDeviations));
    }

    Graph graph_;
    const index::Filter& filter_;
    index::SearchGoal goal_;
    index::SearchCounts& counts_;
    float radius_;
    index::FilterTreeScan listed_;
    int chosen_width_;
    double measured_width_;

    // Absent if the query has no distance to any row.
    std::optional<Searcher> searcher_;

    size_t width_ = 0;
    size_t expanded_ = 0;
    double margins_ = 0;
    double margin_count_ = 0;
    std::vector<float> ranks_;  // of the rows given
    std::vector<TwinChain> twins_;
    IdSet<NodeId> seen_twins_{0};

    BlockNumber next_block_ = 1;
    BlockNumber next_bare_;
    BlockNumber bare_pages_read_ = 0;
};

}  // namespace

std::unique_ptr<index::Search> search(const index::SearchRequest& request) {
    return index::rerank(request, std::make_unique<Source>(request));
}

}  // namespace braid::hnsw
