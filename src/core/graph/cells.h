// Near neighbours for a whole batch of codes at once.
//
// Points are grouped in k-means cells. Each row of a batch is compared with every point of its nearest
// cells, and each cell with all the rows that want it in one dense block. That is several times the work of
// a graph search, at a fiftieth of the cost a pair.
#pragma once

#include "core/base/function_ref.h"
#include "core/graph/codec.h"
#include "core/graph/shortlists.h"

namespace braid::graph {

// Codes, end to end.
using Codes = std::vector<std::byte>;

// The rows that look for neighbours.
class Batch {
public:
    explicit Batch(const Codec& codec) : codec_(codec) {}

    const Codec& codec() const { return codec_; }
    size_t size() const { return rows_.size(); }
    const simd::PanelRow& operator[](size_t row) const { return rows_[row]; }

    void clear() { rows_.clear(); }
    void add(const std::byte* code);

private:
    const Codec& codec_;
    std::vector<std::unique_ptr<Probe>> probes_;
    std::vector<simd::PanelRow> rows_;
};

// Which cells each row wants: `per_row` of them, nearest first, padded with kNoCell.
struct CellChoices {
    static constexpr uint32_t kNoCell = ~uint32_t{0};

    size_t per_row = 0;
    std::vector<uint32_t> cells;

    std::span<uint32_t> of(size_t row) { return {&cells[row * per_row], per_row}; }
};

using BlockVisitor = FunctionRef<void(std::span<const std::byte> codes, std::span<const uint32_t> ids)>;
// Gives a cell's points, in blocks of some hundreds.
using CellReader = FunctionRef<void(uint32_t cell, BlockVisitor visit)>;

// Offers each row's shortlist the points of its chosen cells. If `best` is given, it gets, in the shape of
// the choices, the id of the nearest point in each cell's last block, or kNoCell.
void search_cells(const Batch& batch, const CellChoices& choices, size_t cell_count, CellReader read,
                  Shortlists& lists, std::vector<uint32_t>* best = nullptr);

// Finds the nearest cells. When they are many, it is itself a set of cells, so its cost a row stays level.
class CellDirectory {
public:
    // Renumbers the centroids so that near ones come together, the same way in every process.
    CellDirectory(const Codec& codec, Codes centroids);

    size_t size() const { return ids_.size(); }
    const Codes& centroids() const { return centroids_; }
    // Every row gets at least one cell.
    CellChoices choose(const Batch& batch, size_t per_row) const;
    // The nearest cell of each code.
    std::vector<uint32_t> assign(std::span<const std::byte> codes) const;

private:
    const Codec& codec_;
    Codes centroids_;
    std::vector<uint32_t> ids_;
    std::unique_ptr<CellDirectory> groups_;
    std::vector<uint32_t> group_starts_;
};

// Up to `count` centroids for the sample, by a few of Lloyd's iterations on codes.
Codes train_centroids(const Codec& codec, std::span<const std::byte> sample, size_t count);

}  // namespace braid::graph
