#include <array>
#include <optional>

#include "core/base/random.h"
#include "index/filter/tree.h"
#include "ivf/options.h"
#include "ivf/retrain.h"
#include "ivf/table_vectors.h"
#include "ivf/verbs.h"
#include "pg/test_point.h"

namespace braid::ivf {
namespace {

// One insert in this many writes to the metapage, on behalf of the others.
constexpr uint64_t kSampling = 32;
// A list with this many times the pages of an average one is overgrown.
constexpr uint64_t kOvergrown = 8;

// The first vector fixes the dimensions. If two writers race, the pages of one are never linked.
void make_first_generation(lists::Family family, const Writer& writer, std::span<const float> vector) {
    const lists::Design design = design_of(writer.index, family);
    lists::check_design(design, vector.size());
    const GenerationInfo first =
        Generation::create(writer, next_generation({}), lists::untrained_model(design, vector));
    update_meta(writer, [&](Meta& meta) {
        if (!meta.current.exists())
            meta.current = first;
    });
}

// Returns whether the row is a misfit, or nothing if the generation has been replaced.
std::optional<bool> try_append(const Writer& writer, const Generation& generation,
                               const lists::RowBatch& row) {
    lists::EncodedRows encoded;
    generation.model().encode(row, encoded);
    pg::test_point("ivf row encoded");
    // This lock keeps the generation current, or the row could land in a list that was already moved.
    const pg::LockedPage metapage = lock_metapage(writer.index);
    const Meta& meta = metapage.as<Meta>();
    if (meta.current.number != generation.number())
        return std::nullopt;
    uint32_t position = 0;
    for (const uint32_t list : encoded.lists)
        position = generation.list(writer.index, list)
                       .append(writer, std::array<const std::byte*, 1>{encoded.records.data()});

    const uint64_t usual_pages =
        meta.counts.rows / generation.lists() / generation.model().layout().capacity() + 1;
    const bool has_centroids = generation.model().shape().hash_bits == 0;
    return encoded.outliers > 0 || (has_centroids && position > kOvergrown * usual_pages);
}

}  // namespace

void insert(lists::Family family, const index::NewRow& row) {
    const Writer writer{row.index, row.heap};
    std::vector<float> vector;
    const bool has_distance =
        !row.is_null && read_vector(row.index, index::VectorColumn::of(row.index), row.value, 0, vector);
    const lists::RowBatch batch{Matrix(vector, vector.size()),
                                {address_of(row.tid)},
                                {row.filter_bytes.begin(), row.filter_bytes.end()},
                                true};

    std::optional<bool> is_misfit;
    while (!row.is_null && !is_misfit) {
        const GenerationInfo current = lock_metapage(row.index).as<Meta>().current;
        if (!current.exists()) {
            make_first_generation(family, writer, vector);
            continue;
        }
        const std::shared_ptr<Generation> generation = Generation::open(row.index, current);
        index::check_row_dimensions(row.index, generation->model().shape().dims, vector.size());
        if (!has_distance)
            break;
        is_misfit = try_append(writer, *generation, batch);
    }
    index::FilterTree(row.index).add({row.tid}, row.filter_bytes);
    if (!has_distance) {
        DistancelessList(row.index).append(writer, row.tid, row.filter_bytes);
        return;
    }

    if (Random(pg::tid_number(row.tid)).below(kSampling) != 0)
        return;
    const Meta meta = update_meta(writer, [&](Meta& changed) {
        changed.counts.rows += kSampling;
        changed.counts.added += kSampling;
        changed.counts.misfits += is_misfit == true ? kSampling : 0;
    });
    if (needs_retraining(meta))
        retrain_a_little(family, writer);
}

}  // namespace braid::ivf
