#include "core/graph/cells.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/simd/matrix.h"
#include "core/simd/threshold.h"

namespace braid::graph {
namespace {

constexpr size_t kRowsAtOnce = 32;
constexpr size_t kBlockColumns = 512;
// A directory of up to kGroupSize * kGroupsSearched centroids compares a row with all of them.
constexpr size_t kGroupSize = 128;
constexpr size_t kGroupsSearched = 16;

// Positions sorted by key: those of key k are order[starts[k]] up to order[starts[k + 1]].
struct Buckets {
    std::vector<uint32_t> starts;
    std::vector<uint32_t> order;

    // Positions whose key is not below `key_count` are left out.
    template <class KeyOf>
    Buckets(size_t count, size_t key_count, KeyOf key_of) : starts(key_count + 2) {
        for (size_t i = 0; i < count; ++i)
            if (key_of(i) < key_count)
                ++starts[key_of(i) + 2];
        std::partial_sum(starts.begin(), starts.end(), starts.begin());
        order.resize(starts.back());
        for (size_t i = 0; i < count; ++i)
            if (key_of(i) < key_count)
                order[starts[key_of(i) + 1]++] = static_cast<uint32_t>(i);
        starts.pop_back();
    }

    std::span<const uint32_t> operator[](size_t key) const {
        return std::span(order).subspan(starts[key], starts[key + 1] - starts[key]);
    }
};

class BlockSearch {
public:
    BlockSearch(const Batch& batch, size_t per_row, Shortlists& lists, std::vector<uint32_t>* best)
        : batch_(batch), per_row_(per_row), lists_(lists), best_(best) {}

    // `choices` are positions in the CellChoices.
    void compare(std::span<const uint32_t> choices, std::span<const std::byte> codes,
                 std::span<const uint32_t> ids) {
        const simd::WordSum sum = batch_.codec().fill_panel(codes, panel_);
        distances_.resize(kRowsAtOnce * panel_.stride());
        for (size_t first = 0; first < choices.size(); first += kRowsAtOnce) {
            check_interrupts();
            const auto part = choices.subspan(first, std::min(kRowsAtOnce, choices.size() - first));
            rows_.clear();
            for (const uint32_t choice : part) {
                rows_.push_back(batch_[choice / per_row_]);
                lists_.expect_offer(choice / per_row_);
            }
            panel_.distances(sum, rows_, distances_.data());
            for (size_t i = 0; i < part.size(); ++i)
                take(part[i], {&distances_[i * panel_.stride()], panel_.stride()}, ids);
        }
    }

private:
    void take(uint32_t choice, std::span<const float> distances, std::span<const uint32_t> ids) {
        lists_.offer(choice / per_row_, distances, ids);
        if (best_ == nullptr)
            return;
        if (const size_t position = simd::position_of_smallest(distances); position < ids.size())
            (*best_)[choice] = ids[position];
    }

    const Batch& batch_;
    size_t per_row_;
    Shortlists& lists_;
    std::vector<uint32_t>* best_;
    simd::Panel panel_;
    std::vector<simd::PanelRow> rows_;
    std::vector<float> distances_;
};

}  // namespace

void Batch::add(const std::byte* code) {
    if (probes_.size() == rows_.size())
        probes_.push_back(codec_.make_probe());
    Probe& probe = *probes_[rows_.size()];
    probe.aim_at_code(code);
    rows_.push_back(probe.panel_row());
}

void search_cells(const Batch& batch, const CellChoices& choices, size_t cell_count, CellReader read,
                  Shortlists& lists, std::vector<uint32_t>* best) {
    if (best != nullptr)
        best->assign(choices.cells.size(), CellChoices::kNoCell);
    BlockSearch search(batch, choices.per_row, lists, best);
    // Each row's nearest cell comes first, to give it a tight limit for the others.
    for (const bool is_first : {true, false}) {
        const Buckets wanted(choices.cells.size(), cell_count, [&](size_t i) {
            return (i % choices.per_row == 0) == is_first ? choices.cells[i] : CellChoices::kNoCell;
        });
        for (uint32_t cell = 0; cell < cell_count; ++cell)
            if (!wanted[cell].empty())
                read(cell, [&](auto codes, auto ids) { search.compare(wanted[cell], codes, ids); });
    }
}

CellDirectory::CellDirectory(const Codec& codec, Codes centroids)
    : codec_(codec), centroids_(std::move(centroids)), ids_(centroids_.size() / codec.code_size()) {
    std::iota(ids_.begin(), ids_.end(), 0);
    group_starts_ = {0, static_cast<uint32_t>(size())};
    if (size() <= kGroupSize)
        return;
    groups_ =
        std::make_unique<CellDirectory>(codec, train_centroids(codec, centroids_, size() / kGroupSize + 1));
    const std::vector<uint32_t> group_of = groups_->assign(centroids_);
    const Buckets members(size(), groups_->size(), [&](size_t i) { return group_of[i]; });
    Codes ordered;
    ordered.reserve(centroids_.size());
    for (const uint32_t member : members.order)
        std::copy_n(&centroids_[member * codec.code_size()], codec.code_size(), std::back_inserter(ordered));
    centroids_ = std::move(ordered);
    if (size() > kGroupSize * kGroupsSearched)
        group_starts_ = members.starts;
    else
        groups_.reset();
}

CellChoices CellDirectory::choose(const Batch& batch, size_t per_row) const {
    const CellChoices groups = groups_ ? groups_->choose(batch, kGroupsSearched)
                                       : CellChoices{1, std::vector<uint32_t>(batch.size())};
    Shortlists lists;
    lists.reset(batch.size(), per_row);
    const auto read = [&](uint32_t group, BlockVisitor visit) {
        for (size_t first = group_starts_[group]; first < group_starts_[group + 1]; first += kBlockColumns) {
            const size_t count = std::min<size_t>(kBlockColumns, group_starts_[group + 1] - first);
            visit({&centroids_[first * codec_.code_size()], count * codec_.code_size()},
                  {&ids_[first], count});
        }
    };
    search_cells(batch, groups, group_starts_.size() - 1, read, lists);

    CellChoices choices{per_row, std::vector<uint32_t>(batch.size() * per_row, CellChoices::kNoCell)};
    for (size_t row = 0; row < batch.size(); ++row) {
        // A row whose distances overflow is near no cell.
        choices.of(row)[0] = 0;
        std::ranges::copy(lists.sorted(row), choices.of(row).begin());
    }
    return choices;
}

std::vector<uint32_t> CellDirectory::assign(std::span<const std::byte> codes) const {
    const size_t part_size = std::clamp<size_t>((size_t{1} << 19) / codec_.code_size(), 256, 4096);
    std::vector<uint32_t> cells;
    Batch batch(codec_);
    for (size_t offset = 0; offset < codes.size(); offset += codec_.code_size()) {
        batch.add(&codes[offset]);
        if (batch.size() == part_size || offset + codec_.code_size() == codes.size()) {
            std::ranges::copy(choose(batch, 1).cells, std::back_inserter(cells));
            batch.clear();
        }
    }
    return cells;
}

Codes train_centroids(const Codec& codec, std::span<const std::byte> sample, size_t count) {
    constexpr int kIterations = 3;
    const size_t size = codec.code_size();
    const size_t rows = sample.size() / size;
    count = std::min(count, rows);
    Codes centroids(count * size);
    for (size_t i = 0; i < count; ++i)
        std::copy_n(&sample[i * rows / count * size], size, &centroids[i * size]);

    std::vector<float> point(codec.dimensions());
    std::vector<float> mean(codec.dimensions());
    for (int iteration = 0; iteration < kIterations && count > 1; ++iteration) {
        const CellDirectory directory(codec, centroids);
        const std::vector<uint32_t> cell_of = directory.assign(sample);
        const Buckets members(rows, count, [&](size_t i) { return cell_of[i]; });
        centroids = directory.centroids();
        for (size_t cell = 0; cell < count; ++cell) {
            if (members[cell].empty())
                continue;
            std::ranges::fill(mean, 0);
            const float share = 1 / static_cast<float>(members[cell].size());
            for (const uint32_t member : members[cell]) {
                codec.unpack(&sample[member * size], point);
                simd::add_scaled(mean, share, point.data(), mean.data());
            }
            codec.pack(mean, &centroids[cell * size]);
        }
    }
    return centroids;
}

}  // namespace braid::graph
