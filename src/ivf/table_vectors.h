// Reading indexed rows' vectors back from the table, to train, move and measure.
#pragma once

#include <span>
#include <vector>

#include "index/table/row_reader.h"
#include "index/vector_column.h"
#include "ivf/generation.h"

namespace braid::ivf {

// Converts a value for a model. False if it has no distance. If `dims` is not 0, it must have that many.
bool read_vector(Relation index, const index::VectorColumn& column, Datum value, size_t dims,
                 std::vector<float>& out);

// Sees every row that any snapshot may see, now or later. Hold no buffer lock while using it.
class TableVectors {
public:
    TableVectors(Relation heap, Relation index, size_t dims);
    TableVectors(const TableVectors&) = delete;
    TableVectors& operator=(const TableVectors&) = delete;
    void close();

    // Empty if the row is dead to all. Valid until the next call. `coming` are the rows to be read after it.
    std::span<const float> read(lists::RowAddress address, std::span<const lists::RowAddress> coming = {});
    // The vectors of the first `most` of these rows that are alive and have a distance.
    Matrix read_all(std::span<const lists::RowAddress> addresses, size_t most = SIZE_MAX);

    // Adds one query to the calibration, unless it needs more than the budget.
    void measure(Generation& generation, lists::RowAddress query, lists::Calibration& calibration,
                 PageBudget* budget = nullptr);

private:
    Relation index_;
    index::VectorColumn column_;
    size_t dims_;
    SnapshotData newest_{};
    SnapshotData not_dead_{};
    index::RowReader newest_reader_;
    index::RowReader not_dead_reader_;
    std::vector<float> vector_;
    bool has_distance_ = false;
};

}  // namespace braid::ivf
