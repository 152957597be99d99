// Linking a placed layer: each node chooses among its near neighbours, and is then offered the nodes that
// chose it. Those offers wait in temporary files, one for each range of nodes that fits in memory.
#include "hnsw/build_layer.h"
#include "hnsw/linker.h"
#include "hnsw/options.h"
#include "index/progress.h"

namespace braid::hnsw {
namespace {

// A node is compared with this many others for each unit of ef_construction.
constexpr size_t kComparisons = 112;
constexpr size_t kFewestCells = 6;
constexpr size_t kTrialRows = 384;
constexpr size_t kBlockSize = 768;
constexpr size_t kLargestBatch = 32768;

struct Offer {
    NodeId to;
    NodeId from;
};

size_t parts_of(size_t total, size_t largest, size_t multiple) {
    const size_t parts = (total + largest - 1) / largest;
    return (parts + multiple - 1) / multiple * multiple;
}

class LayerLinker {
public:
    LayerLinker(pg::Team& team, Graph& graph, const Layer& layer)
        : team_(team),
          graph_(graph),
          layer_(layer),
          linker_(graph),
          batch_(linker_.codec()),
          shortlist_length_(std::max<size_t>(Options::of(graph.index()).ef_construction, graph.meta().m) + 1),
          comparisons_(kComparisons * shortlist_length_),
          cells_per_row_(
              std::min(layer.cells.size(),
                       std::max(kFewestCells, 5 * comparisons_ * layer.cells.size() / (4 * layer.size())))) {
        const size_t offers_at_once = team.memory() / 2 / sizeof(Offer);
        range_count_ = parts_of(layer.size() * linker_.first_rule().most, offers_at_once, team.size());
    }

    void choose_links() {
        const graph::Codec& codec = linker_.codec();
        const size_t row_bytes = graph::Shortlists::bytes_per_row(shortlist_length_) + 28 * cells_per_row_ +
                                 std::max(codec.code_size(), codec.model().centre.size()) + 160;
        const size_t largest = std::clamp<size_t>(team_.memory() * 3 / 4 / row_bytes, 64, kLargestBatch);
        // Several batches each, so that no member waits long for the last.
        const size_t batches = parts_of(
            layer_.size(), std::min(largest, layer_.size() / (4 * team_.size()) + 1024), team_.size());
        if (cells_per_row_ > kFewestCells && layer_.size() > 16 * kTrialRows)
            drop_idle_cells(std::min(kTrialRows, largest));
        for (size_t range = 0; range < range_count_; ++range)
            offers_.push_back(team_.create_file(layer_.file_name("offers", team_.member(), range)));
        team_.share_out(batches, [&](size_t batch) {
            const size_t end = (batch + 1) * layer_.size() / batches;
            link_batch(batch * layer_.size() / batches, end);
            if (layer_.number == 0)
                index::report_rows_done(static_cast<double>(end));
        });
        for (pg::TeamFile& file : offers_)
            file.close();
        team_.wait_for_all();
    }

    size_t range_count() const { return range_count_; }

private:
    void add_to_batch(size_t first, size_t end) {
        layer_.visit(graph_, first, end, [&](NodeId node, const Slot& slot) {
            if (slot.role != Role::node)
                return;
            batch_.add(slot.code());
            nodes_.push_back(node);
        });
    }

    graph::CellChoices search_batch() {
        graph::CellChoices choices = layer_.cells.choose(batch_, cells_per_row_);
        for (size_t row = 0; row < batch_.size(); ++row)
            keep_within_budget(choices.of(row));
        shortlists_.reset(batch_.size(), shortlist_length_);
        graph::search_cells(
            batch_, choices, layer_.cells.size(),
            [&](uint32_t cell, graph::BlockVisitor visit) { read_cell(cell, visit); }, shortlists_,
            &best_of_cells_);
        return choices;
    }

    // Where a trial shows that the farther cells hold hardly any of a node's nearest, they are left out.
    void drop_idle_cells(size_t trial_rows) {
        for (size_t row = 0; row < trial_rows; ++row)
            add_to_batch(row * layer_.size() / trial_rows, row * layer_.size() / trial_rows + 1);
        graph::CellChoices choices = search_batch();
        std::vector<size_t> found(cells_per_row_);
        for (size_t row = 0; row < batch_.size(); ++row) {
            const std::span<const NodeId> nearest = shortlists_.sorted(row);
            for (const NodeId node : nearest.first(std::min<size_t>(nearest.size(), graph_.meta().m))) {
                const auto after = std::ranges::upper_bound(layer_.cell_starts, layer_.position(node));
                const std::span<const uint32_t> cells = choices.of(row);
                ++found[std::ranges::find(cells, after - layer_.cell_starts.begin() - 1) - cells.begin()];
            }
        }
        size_t spare = batch_.size() * graph_.meta().m / 100;
        while (cells_per_row_ > kFewestCells && found[cells_per_row_ - 1] < spare)
            spare -= found[--cells_per_row_];
    }

    void link_batch(size_t first, size_t end) {
        batch_.clear();
        nodes_.clear();
        add_to_batch(first, end);
        search_batch();
        for (size_t row = 0; row < batch_.size(); ++row)
            link_row(row);
    }

    void keep_within_budget(std::span<uint32_t> cells) const {
        size_t compared = 0;
        for (size_t i = 0; i < cells.size() && cells[i] != graph::CellChoices::kNoCell; ++i) {
            const size_t size = layer_.cell_starts[cells[i] + 1] - layer_.cell_starts[cells[i]];
            if (i >= kFewestCells && compared >= comparisons_)
                cells[i] = graph::CellChoices::kNoCell;
            compared += size;
        }
    }

    void read_cell(uint32_t cell, graph::BlockVisitor visit) {
        const size_t code_size = linker_.codec().code_size();
        const size_t block_size = std::clamp<size_t>((size_t{1} << 19) / code_size / 64 * 64, 64, kBlockSize);
        const size_t end = layer_.cell_starts[cell + 1];
        for (size_t first = layer_.cell_starts[cell]; first < end; first += block_size) {
            block_codes_.clear();
            block_nodes_.clear();
            layer_.visit(graph_, first, std::min(end, first + block_size),
                         [&](NodeId node, const Slot& slot) {
                             if (slot.role != Role::node)
                                 return;
                             block_codes_.insert(block_codes_.end(), slot.code(), slot.code() + code_size);
                             block_nodes_.push_back(node);
                         });
            if (!block_nodes_.empty())
                visit(block_codes_, block_nodes_);
        }
    }

    // The best of each cell joins the nearest of all, so that a tight cluster gets links that leave it.
    void link_row(size_t row) {
        check_interrupts();
        const NodeId node = nodes_[row];
        candidates_.reset(graph_.meta().page_count);
        candidates_.insert(shortlists_.nearest(row));
        candidates_.insert(std::span(best_of_cells_).subspan(row * cells_per_row_, cells_per_row_));
        const std::span<const NodeId> links =
            linker_.choose_for(node, layer_.number, candidates_.members(), linker_.first_rule());
        linker_.replace_links(node, layer_.number, {}, links);
        for (const NodeId link : links) {
            const Offer offer{link, node};
            offers_[layer_.position(link) * range_count_ / layer_.size()].write(
                std::as_bytes(std::span(&offer, 1)));
        }
    }

    pg::Team& team_;
    Graph& graph_;
    const Layer& layer_;
    Linker linker_;
    graph::Batch batch_;
    size_t shortlist_length_;
    size_t comparisons_;
    size_t cells_per_row_;
    size_t range_count_;

    std::vector<NodeId> nodes_;
    graph::Shortlists shortlists_;
    std::vector<uint32_t> best_of_cells_;
    graph::Codes block_codes_;
    std::vector<NodeId> block_nodes_;
    NodeSet candidates_;
    std::vector<pg::TeamFile> offers_;
};

// Visits the offers that all members made to one range of nodes.
void read_offers(pg::Team& team, const Layer& layer, size_t range,
                 FunctionRef<void(std::span<const Offer>)> visit) {
    std::vector<Offer> offers(8192);
    for (int member = 0; member < team.size(); ++member) {
        pg::TeamFile file = team.open_file(layer.file_name("offers", member, range));
        while (const size_t bytes = file.read(std::as_writable_bytes(std::span(offers)))) {
            check_interrupts();
            visit(std::span(offers).first(bytes / sizeof(Offer)));
        }
    }
}

// Two passes over the files sort the offers by node: one counts, and one places.
void take_offers(pg::Team& team, Graph& graph, const Layer& layer, size_t range, size_t range_count) {
    const size_t first = range * layer.size() / range_count;
    // A hub is offered thousands of links, and chooses as well among the first few hundred.
    const auto most = static_cast<uint32_t>(32 * graph.meta().m);
    std::vector<uint32_t> counts((range + 1) * layer.size() / range_count + 1 - first);
    read_offers(team, layer, range, [&](std::span<const Offer> offers) {
        for (const Offer offer : offers)
            ++counts[layer.position(offer.to) - first];
    });
    std::vector<size_t> starts{0};
    for (uint32_t& count : counts)
        starts.push_back(starts.back() + std::min(std::exchange(count, 0), most));
    std::vector<NodeId> offered(starts.back());
    read_offers(team, layer, range, [&](std::span<const Offer> offers) {
        for (const Offer offer : offers)
            if (const size_t row = layer.position(offer.to) - first; counts[row] < most)
                offered[starts[row] + counts[row]++] = offer.from;
    });

    Linker linker(graph);
    for (size_t row = 0; row < counts.size(); ++row) {
        check_interrupts();
        if (counts[row] > 0)
            linker.offer_links(layer.node(first + row), layer.number,
                               std::span(offered).subspan(starts[row], counts[row]));
    }
    for (int member = 0; member < team.size(); ++member)
        team.delete_file(layer.file_name("offers", member, range));
}

size_t choose_links(pg::Team& team, Graph& graph, const Layer& layer) {
    LayerLinker linker(team, graph, layer);
    linker.choose_links();
    return linker.range_count();
}

}  // namespace

void link_layer(pg::Team& team, Graph& graph, const Layer& layer) {
    if (layer.number == 0)
        index::report_phase(index::Phase::linking, static_cast<double>(layer.size()));
    const size_t range_count = choose_links(team, graph, layer);
    team.share_out(range_count, [&](size_t range) { take_offers(team, graph, layer, range, range_count); });
}

}  // namespace braid::hnsw
