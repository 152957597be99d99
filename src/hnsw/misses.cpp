// The truth comes from a sweep, since no walk, however wide, can tell of rows that the graph hides.
#include "hnsw/misses.h"

#include "core/base/random.h"
#include "hnsw/linker.h"
#include "index/method.h"

namespace braid::hnsw {
namespace {

constexpr size_t kTrials = 128;
// These bound a writer's stall: what the walks may read, and what a hasty sweep may compare.
constexpr double kMostBytesWalked = 1.5e9;
constexpr size_t kMostElementsSwept = size_t{1} << 33;
constexpr size_t kUsualWidth = 50;

// Nearest first.
class Nearest {
public:
    Nearest() { nodes_.fill({kNoNode, graph::kUnreachable}); }

    bool would_take(float rank) const { return rank < nodes_.back().rank; }
    void offer(Neighbour node) {
        if (!would_take(node.rank) || std::ranges::find(nodes_, node.node, &Neighbour::node) != nodes_.end())
            return;
        nodes_.back() = node;
        std::ranges::sort(nodes_, {}, &Neighbour::rank);
    }
    // A tie is no miss. A walk's ranks are rounded down, so neither is the same node.
    size_t count_farther_than(const Nearest& truth) const {
        return std::ranges::count_if(nodes_,
                                     [&](Neighbour node) { return node.rank > truth.nodes_.back().rank; });
    }

private:
    std::array<Neighbour, kNearest> nodes_;
};

// A search for a stored point, as if it were not there.
struct Trial {
    graph::Point point;
    std::vector<NodeId> left_out;
    std::vector<graph::Query> queries;
    Nearest truth;
};

// The node and its near copies, on every layer. A real query has no such copies to lead it home. They end
// at the last big jump in distance among the nearest few hundred.
std::vector<NodeId> copies_of(const Graph& graph, NodeId node, const graph::Point& point) {
    constexpr size_t kWidth = 320;
    constexpr size_t kUpperWidth = 32;
    constexpr float kJump = 2.5F;
    Searcher searcher(graph, point, graph::Query::Purpose::link);
    std::vector<Neighbour> met;
    for (int layer = searcher.layer(); layer >= 0; --layer) {
        searcher.descend(layer, kUpperWidth);
        searcher.run(layer == 0 ? kWidth : kUpperWidth,
                     [&](Neighbour near, const ReadSlots&) { met.push_back(near); });
    }
    const graph::Walk& beam = searcher.beam();
    float radius = -graph::kUnreachable;
    for (size_t position = 1; position < beam.size(); ++position)
        if (beam[position].rank > kJump * beam[position - 1].rank)
            radius = beam[position - 1].rank;
    std::vector<NodeId> copies{node};
    for (const Neighbour near : met)
        if (near.rank <= radius)
            copies.push_back(near.node);
    return copies;
}

std::vector<Trial> make_trials(Graph& graph) {
    const Linker linker(graph);
    std::vector<Trial> trials;
    graph::Point point;
    for (const NodeId node : sample_nodes(graph, kTrials))
        if (linker.read_point(node, point))
            trials.push_back({point,
                              copies_of(graph, node, point),
                              queries_for(graph, point, graph::Query::Purpose::answer),
                              {}});
    return trials;
}

void sweep(const Graph& graph, BlockNumber block, std::span<Trial> trials) {
    const std::optional<SlotPage> locked = graph.lock_if_slots(block);
    for (size_t position = 0; locked && position < locked->slots.count(); ++position) {
        const Slot& slot = locked->slots[position];
        if (!slot.is_node_of(0) || !graph.has_code(slot, locked->slots.head().slot_size))
            continue;
        const NodeId node = node_at(block, position);
        for (Trial& trial : trials) {
            const float rank = trial.queries[slot.codec].rank(slot.code(), slot.squared_length);
            if (trial.truth.would_take(rank) &&
                std::ranges::find(trial.left_out, node) == trial.left_out.end())
                trial.truth.offer({node, rank});
        }
    }
}

BlockNumber pages_swept_in_haste(const Graph& graph) {
    constexpr size_t kRankOverhead = 128;
    const size_t slots = graph.meta().slots_per_page(graph.slot_size(graph.newest_codec()));
    return kMostElementsSwept / kTrials / slots / (graph.meta().space.kept + kRankOverhead);
}

// Searches wider and wider until it has the truth. After a partial sweep, the nearest rows must also stand
// through a fourfold widening. Returns how many nodes it read, or 0 if it failed.
size_t add_misses(const Graph& graph, Trial& trial, bool is_truth_whole, MissCurve& misses) {
    constexpr size_t kSteadyPoints = 4;
    Searcher searcher(graph, trial.point, graph::Query::Purpose::answer);
    for (const NodeId node : trial.left_out)
        searcher.skip(node);
    searcher.descend(0, descent_width(kUsualWidth));
    std::vector<Nearest> found;
    for (size_t steady = 0; found.size() < kCurvePoints;) {
        searcher.run(static_cast<size_t>(curve_width(static_cast<double>(found.size()))));
        if (searcher.beam().size() < kNearest)
            return 0;
        Nearest nearest;
        for (size_t i = 0; i < kNearest; ++i) {
            nearest.offer(searcher.beam()[i]);
            trial.truth.offer(searcher.beam()[i]);
        }
        steady = !found.empty() && found.back().count_farther_than(nearest) == 0 ? steady + 1 : 0;
        found.push_back(nearest);
        const bool is_settled =
            is_truth_whole || (steady >= kSteadyPoints && found.size() > 2 * kSteadyPoints);
        if (is_settled && nearest.count_farther_than(trial.truth) == 0)
            break;
    }
    for (size_t point = 0; point < found.size(); ++point)
        misses[point] += static_cast<float>(found[point].count_farther_than(trial.truth));
    return searcher.visited_count();
}

}  // namespace

std::optional<Measurement> measure_misses(Graph& graph, Haste haste) {
    std::vector<Trial> trials = make_trials(graph);
    const BlockNumber pages = graph.meta().page_count;
    const BlockNumber first_swept =
        haste == Haste::none ? 1 : pages - std::min(pages - 1, pages_swept_in_haste(graph));
    for (BlockNumber block = first_swept; block < pages; ++block) {
        index::Vacuum::pause();
        sweep(graph, block, trials);
    }

    MissCurve misses{};
    size_t searches = 0;
    double bytes_walked = 0;
    for (Trial& trial : trials) {
        if (searches >= kTrials / 4 && bytes_walked > kMostBytesWalked)
            break;
        const size_t visited = add_misses(graph, trial, first_swept == 1, misses);
        searches += visited > 0 ? 1 : 0;
        bytes_walked += static_cast<double>(visited * graph.slot_size(graph.newest_codec()));
    }
    if (searches < kTrials / 8)
        return std::nullopt;
    for (float& share : misses)
        share /= static_cast<float>(searches * kNearest);
    return Measurement{misses, first_swept > 1};
}

std::vector<NodeId> sample_nodes(const Graph& graph, size_t count) {
    const BlockNumber pages = graph.meta().page_count;
    const size_t per_page = 1 + count / pages;
    Random random(pages);
    std::vector<NodeId> nodes;
    const Scatter scatter(pages);
    for (uint64_t step = 1; step < pages && nodes.size() < count; ++step) {
        check_interrupts();
        const auto block = static_cast<BlockNumber>(scatter[step]);
        const std::optional<SlotPage> locked = graph.lock_if_slots(block);
        const size_t start = random.below(kMaxSlots * 1024);
        for (size_t i = 0, taken = 0; locked && i < locked->slots.count() && taken < per_page; ++i) {
            const size_t slot = (start + i) % locked->slots.count();
            if (locked->slots[slot].is_node_of(0)) {
                nodes.push_back(node_at(block, slot));
                ++taken;
            }
        }
    }
    return nodes;
}

}  // namespace braid::hnsw
