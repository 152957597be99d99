#include "ivf/table_vectors.h"

extern "C" {
#include "utils/snapmgr.h"
}

namespace braid::ivf {

bool read_vector(Relation index, const index::VectorColumn& column, Datum value, size_t dims,
                 std::vector<float>& out) {
    const bool has_distance = column.read(value, out);
    if (dims != 0)
        index::check_row_dimensions(index, dims, out.size());
    lists::normalize_for(column.metric, out);
    return has_distance;
}

TableVectors::TableVectors(Relation heap, Relation index, size_t dims)
    : index_(index),
      column_(index::VectorColumn::of(index)),
      dims_(dims),
      newest_reader_(heap, index, &newest_),
      not_dead_reader_(heap, index, &not_dead_) {
    InitDirtySnapshot(newest_);
    InitNonVacuumableSnapshot(not_dead_, pg::call(GlobalVisTestFor, heap));
}

void TableVectors::close() {
    newest_reader_.close();
    not_dead_reader_.close();
}

// The newest version is tried first, as one from before the index was made may hold another vector.
std::span<const float> TableVectors::read(lists::RowAddress address,
                                          std::span<const lists::RowAddress> coming) {
    using Found = index::RowReader::Found;
    check_interrupts();
    const auto convert = [&](Datum value) {
        pg::fence([&] { has_distance_ = read_vector(index_, column_, value, dims_, vector_); });
    };
    has_distance_ = false;
    // The next row is for the processor to fetch, and a later one for the disk.
    constexpr size_t kReadAhead = 16;
    std::vector<ItemPointerData> expected;
    if (!coming.empty())
        expected = {tid_of(coming.front()), tid_of(coming[std::min(kReadAhead, coming.size() - 1)])};
    Found found = newest_reader_.read(tid_of(address), convert, expected);
    if (found == Found::no_row)
        found = not_dead_reader_.read(tid_of(address), convert);
    if (found == Found::no_row)
        return {};
    if (found == Found::null)
        vector_.assign(dims_, 0);
    return vector_;
}

Matrix TableVectors::read_all(std::span<const lists::RowAddress> addresses, size_t most) {
    Matrix vectors(0, dims_);
    vectors.reserve(std::min(most, addresses.size()));
    for (size_t i = 0; i < addresses.size() && vectors.rows() < most; ++i) {
        if (const std::span<const float> vector = read(addresses[i], addresses.subspan(i + 1)); has_distance_)
            vectors.append(vector);
    }
    return vectors;
}

void TableVectors::measure(Generation& generation, lists::RowAddress query, lists::Calibration& calibration,
                           PageBudget* budget) {
    // With no measurements a search is exact, which costs nothing with whole vectors in one list and the
    // strays.
    const bool is_exact =
        generation.lists() <= 2 && generation.model().shape().codec != lists::CodecKind::product;
    const Matrix vectors = is_exact ? Matrix() : read_all({&query, 1});
    if (vectors.rows() == 0) {
        calibration.skip();
        return;
    }
    PageStore store(index_, generation, 0, budget);
    lists::Calibration with_query = calibration;
    with_query.measure(generation.model(), store, vectors[0], query, [&](lists::RowAddress address) {
        const std::span<const float> row = read(address);
        return row.empty() ? std::nullopt
                           : std::optional(lists::model_distance(column_.metric, vectors[0], row));
    });
    if (budget == nullptr || !budget->is_spent())
        calibration = with_query;
}

}  // namespace braid::ivf
