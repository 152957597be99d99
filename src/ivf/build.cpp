// The leader samples the table. All members of the team then share the training, the scan that fills the
// lists, and the measuring.
#include <algorithm>
#include <atomic>
#include <cmath>

#include "index/filter/tree.h"
#include "index/progress.h"
#include "index/table/sample.h"
#include "ivf/options.h"
#include "ivf/reservoir.h"
#include "ivf/table_vectors.h"
#include "ivf/verbs.h"
#include "pg/space.h"
#include "pg/team.h"

extern "C" {
#include "catalog/storage.h"
}

namespace braid::ivf {
namespace {

using index::Phase;
using lists::RowAddress;

constexpr size_t kBatchRows = 96;
// The number of rows is estimated from so many, and is exact in a smaller table.
constexpr size_t kSurveyedRows = 4 * lists::kLeastTrainingRows;

struct Shared {
    lists::Design design;
    size_t dims = 0;
    uint64_t rows_with_value = 0;
    // What each member needs, if the user chose the number of lists. Otherwise that follows the memory.
    size_t least_memory = 0;
    // In the leader's memory.
    std::span<const RowAddress> sample{};
    std::atomic<uint64_t> rows_with_distance{0};
    std::atomic<uint64_t> rows_done{0};
};

Writer writer_of(const pg::Team& team) {
    return {team.index(), team.heap(), pg::Logging::deferred};
}

// What a member may fill with rows. The rest is for the model, its passing copies, and what malloc keeps.
size_t memory_for_rows(const pg::Team& team, size_t model_bytes) {
    const size_t share = team.memory() * 2 / 3;
    return share - std::min(model_bytes, share * 3 / 4);
}

// The same `count` rows for every member, in random order, from samples of `total` rows.
std::vector<RowAddress> pool(pg::Team& team, const Reservoir& own, uint64_t total, size_t count) {
    const size_t share = total == 0 ? 0 : (count * own.seen() + total - 1) / total;
    Reservoir pooled(count, 1);
    team.exchange<RowAddress>(own.first(share), [&](std::span<const RowAddress> part) {
        for (const RowAddress address : part)
            pooled.add(address);
    });
    return {pooled.first(count).begin(), pooled.first(count).end()};
}

// Each member assigns a part of the sample. What does not fit its memory is read again for every iteration.
Clusters train_centroids(pg::Team& team, TableVectors& table, std::span<const RowAddress> sample,
                         size_t count) {
    const size_t dims = team.shared<Shared>().dims;
    Clusters clusters{Matrix(0, dims)};
    team.exchange<float>(table.read_all(sample, team.is_leader() ? count : 0).values(),
                         [&](std::span<const float> part) { clusters.centroids.append(part); });
    if (clusters.centroids.rows() == 0)
        return clusters;

    std::vector<RowAddress> own;
    for (size_t i = team.member(); i < sample.size(); i += team.size())
        own.push_back(sample[i]);
    std::ranges::sort(own, {}, [](RowAddress address) { return address.number(); });
    const size_t row_bytes = dims * sizeof(float);
    const size_t kept =
        std::min(own.size(), memory_for_rows(team, lists::training_bytes(count, dims)) / row_bytes);
    const Matrix in_memory = table.read_all(std::span(own).first(kept));

    for (int iteration = 0; iteration < lists::kLloydIterations; ++iteration) {
        LloydStep step(clusters.centroids);
        step.add(in_memory);
        for (size_t first = kept; first < own.size(); first += kBatchRows)
            step.add(table.read_all(std::span(own).subspan(first, std::min(kBatchRows, own.size() - first))));
        // All members add in the same order, and so reach the same centroids.
        std::vector<float> totals(step.totals().size());
        team.exchange<float>(step.totals(), [&](std::span<const float> part) {
            simd::add_scaled(totals, 1, part.data(), totals.data());
        });
        std::ranges::copy(totals, step.totals().begin());
        clusters = step.finish(iteration);
        index::report_rows_done(static_cast<double>(sample.size() * (iteration + 1)));
    }
    return clusters;
}

size_t sample_size(const Shared& shared, size_t centroids) {
    return std::max(lists::planned_sample(shared.design, shared.dims), centroids * lists::kSampleRowsPerList);
}

void check_memory(Relation index, size_t centroids, size_t needed) {
    if (needed <= maintenance_bytes())
        return;
    throw Error(kLimitExceeded,
                strformat("maintenance_work_mem is too small for the %zu lists of index \"%s\"", centroids,
                          RelationGetRelationName(index)))
        .with_detail(strformat("Training them takes %zu MB.", (needed >> 20) + 1))
        .with_hint(R"(Raise maintenance_work_mem, or leave out the option "lists".)");
}

// Sets the dimensions, the rows and the memory, and returns enough addresses for a team of any size.
std::vector<RowAddress> sample_table(Relation heap, Relation index, IndexInfo* info, Shared& shared) {
    const index::VectorColumn column = index::VectorColumn::of(index);
    std::vector<float> first;
    shared.rows_with_value =
        std::llround(index::sample_table(heap, index, info, kSurveyedRows, [&](Datum value) {
            if (shared.dims == 0) {
                column.read(value, first);
                lists::check_design(shared.design, shared.dims = first.size());
            }
            return true;
        }));
    std::vector<RowAddress> sample;
    if (shared.dims == 0)
        return sample;
    const size_t centroids =
        lists::planned_centroids(shared.design, shared.dims, shared.rows_with_value, maintenance_bytes());
    if (shared.design.lists > 0) {
        shared.least_memory = lists::training_bytes(centroids, shared.dims);
        check_memory(index, centroids, shared.least_memory);
    }
    const size_t count =
        std::min(sample_size(shared, centroids), maintenance_bytes() / 4 / sizeof(RowAddress));
    std::ranges::transform(index::sample_addresses(heap, index, info, count), std::back_inserter(sample),
                           address_of);
    return sample;
}

void train(pg::Team& team) {
    const auto& shared = team.shared<Shared>();
    const lists::Design& design = shared.design;
    const size_t dims = shared.dims;
    const uint64_t rows = shared.rows_with_value;
    const size_t centroids = lists::planned_centroids(design, dims, rows, team.memory());
    const size_t model_rows = lists::planned_sample(design, dims);
    const size_t given =
        team.is_leader() ? std::min(shared.sample.size(), sample_size(shared, centroids)) : 0;
    std::vector<RowAddress> addresses;
    team.exchange<RowAddress>(shared.sample.first(given), [&](std::span<const RowAddress> part) {
        addresses.insert(addresses.end(), part.begin(), part.end());
    });
    index::report_phase(Phase::training, static_cast<double>(addresses.size()) * lists::kLloydIterations);

    TableVectors table(team.heap(), team.index(), dims);
    const Clusters clusters = train_centroids(team, table, addresses, centroids);
    if (team.is_leader()) {
        // The first addresses were the starting centroids, and would look too well served.
        const Matrix sample =
            table.read_all(std::span(addresses).last(std::min(model_rows, addresses.size())));
        const bool is_trained = lists::can_train(design, rows, sample, clusters);
        const lists::ModelData model =
            is_trained ? lists::train_model(design, rows, sample, order_by_proximity(clusters))
                       : lists::untrained_model(design, mean_row(sample));
        GenerationInfo first = Generation::create(writer_of(team), next_generation({}), model);
        first.is_trained = is_trained;
        first.refinements = design.refinements;
        update_meta(writer_of(team), [&](Meta& meta) { meta.current = first; });
    }
    table.close();
}

// Encodes rows, and appends them to their lists whenever its memory is full.
class Loader {
public:
    Loader(pg::Team& team, const Generation& generation)
        : writer_(writer_of(team)),
          generation_(generation),
          batch_{Matrix(0, generation.model().shape().dims)} {
        const lists::Model& model = generation.model();
        const size_t tables = model.partitioner().tables();
        const size_t row_bytes = model.layout().record_bytes() + tables * (sizeof(uint32_t) + sizeof(void*));
        const size_t memory =
            memory_for_rows(team, lists::training_bytes(generation.lists_per_table(), model.shape().dims));
        capacity_ = std::min<size_t>(
            {memory / row_bytes, 2 * team.shared<Shared>().rows_with_value, UINT32_MAX / 2 / tables});
        encoded_.records.reserve((capacity_ + kBatchRows) * model.layout().record_bytes());
        encoded_.lists.reserve((capacity_ + kBatchRows) * tables);
    }

    void add(std::span<const float> vector, RowAddress address, std::span<const std::byte> filter_bytes) {
        batch_.add(vector, address, filter_bytes);
        if (batch_.addresses.size() < kBatchRows)
            return;
        encode();
        if (encoded_.records.size() >= capacity_ * generation_.model().layout().record_bytes())
            flush();
    }

    void flush() {
        encode();
        generation_.append(writer_, encoded_);
        encoded_.records.clear();
        encoded_.lists.clear();
    }

private:
    void encode() {
        generation_.model().encode(batch_, encoded_);
        batch_.clear();
    }

    Writer writer_;
    const Generation& generation_;
    size_t capacity_;
    lists::RowBatch batch_;
    lists::EncodedRows encoded_;
};

// Returns a sample of the rows that have a distance. With no generation, any such row came after a concurrent
// build's sample, and the server will insert it when it validates the index.
Reservoir load_table(pg::Team& team, const Generation* generation) {
    auto& shared = team.shared<Shared>();
    const index::VectorColumn column = index::VectorColumn::of(team.index());
    const DistancelessList distanceless(team.index());
    std::optional<Loader> loader;
    if (generation != nullptr)
        loader.emplace(team, *generation);
    Reservoir sample(lists::Calibration::kQueries, team.member() + 1000);
    std::vector<std::byte> filter_bytes(index::filter_width(team.index()));
    std::vector<float> vector;
    uint64_t rows = 0;
    index::FilterTree tree(team.index(), pg::Logging::deferred);
    team.scan_table([&](ItemPointerData tid, const Datum* values, const bool* nulls) {
        index::encode_filter_columns(team.index(), values, nulls, filter_bytes);
        if (nulls[0] || !read_vector(team.index(), column, values[0], shared.dims, vector)) {
            distanceless.append(writer_of(team), tid, filter_bytes);
            tree.add({tid}, filter_bytes);
        } else if (loader) {
            loader->add(vector, address_of(tid), filter_bytes);
            tree.add({tid}, filter_bytes);
            sample.add(address_of(tid));
        }
        if (++rows % 1024 == 0)
            index::report_rows_done(static_cast<double>(shared.rows_done += 1024));
    });
    index::report_phase(Phase::writing);
    if (loader)
        loader->flush();
    shared.rows_done += rows % 1024;
    shared.rows_with_distance += sample.seen();
    team.wait_for_all();
    return sample;
}

void measure(pg::Team& team, Generation& generation, const Reservoir& own) {
    const std::vector<RowAddress> queries =
        pool(team, own, team.shared<Shared>().rows_with_distance, lists::Calibration::kQueries);
    index::report_phase(Phase::measuring, static_cast<double>(queries.size()));
    TableVectors table(team.heap(), team.index(), generation.model().shape().dims);
    lists::Calibration calibration;
    team.share_out(queries.size(), [&](size_t query) {
        table.measure(generation, queries[query], calibration);
        index::report_rows_done(static_cast<double>(query + 1));
    });
    table.close();
    update_meta(writer_of(team), [&](Meta& meta) { meta.current.calibration.merge(calibration); });
}

void fill(pg::Team& team) {
    const GenerationInfo info = read_meta(team.index()).current;
    const std::shared_ptr<Generation> generation =
        info.exists() ? Generation::open(team.index(), info) : nullptr;
    const Reservoir sample = load_table(team, generation.get());
    if (info.is_trained != 0)
        measure(team, *generation, sample);
}

const pg::TeamTask train_task("ivf train", train);
const pg::TeamTask fill_task("ivf fill", fill);

}  // namespace

index::BuildCounts build(lists::Family family, Relation heap, Relation index, IndexInfo* info) {
    if (const int dims = index::VectorColumn::of(index).declared_dimensions; dims > 0)
        lists::check_design(design_of(index, family), dims);
    for (uint32_t refinements = 0;; ++refinements) {
        pg::write_metapage(index, [](pg::MutablePage page) { init_metapage(page); });
        Shared shared{design_of(index, family, refinements)};
        const auto shared_bytes = std::as_writable_bytes(std::span(&shared, 1));
        index::report_phase(Phase::sampling);
        if (const std::vector<RowAddress> sample = sample_table(heap, index, info, shared); shared.dims > 0) {
            shared.sample = sample;
            pg::run_team(train_task, heap, index, info, shared_bytes, shared.least_memory);
        }
        index::report_phase(Phase::scanning, static_cast<double>(shared.rows_with_value));
        const double table_rows =
            pg::run_team(fill_task, heap, index, info, shared_bytes, shared.least_memory);

        const Meta meta = update_meta({index, heap, pg::Logging::deferred}, [&](Meta& built) {
            built.counts = {.rows = shared.rows_with_distance, .trained = shared.rows_with_distance};
            built.trainings = built.current.is_trained;
        });
        if (!meta.current.calibration.is_too_coarse() || !lists::can_refine(shared.design, shared.dims))
            return {table_rows, static_cast<double>(shared.rows_done)};
        pg::call(RelationTruncate, index, BlockNumber{0});
    }
}

}  // namespace braid::ivf
