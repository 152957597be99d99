#include "ivf/retrain.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "index/method.h"
#include "ivf/draft.h"
#include "ivf/options.h"
#include "ivf/reservoir.h"
#include "ivf/table_vectors.h"
#include "pg/memory.h"
#include "pg/space.h"
#include "pg/test_point.h"

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
#include "utils/snapmgr.h"
}

namespace braid::ivf {
namespace {

// Retraining costs a move of every row, so these keep it to a few moves for each insert.
constexpr uint64_t kTurnover = 2;
constexpr uint64_t kShrinkage = 4;
constexpr double kMostDrift = 0.1;

// A step ends at its quota or its deadline, whichever comes first.
constexpr auto kStepTime = std::chrono::milliseconds(200);
constexpr size_t kMovedBytes = 4 << 20;
constexpr size_t kMovedRows = 16384;
constexpr size_t kMeasuredQueries = 40;
constexpr size_t kSampledPagesPerList = 8;
constexpr size_t kSweptBlocks = 2048;

// Until a generation is measured, it is searched with more effort than the one before needed for this recall.
constexpr double kAssumedRecall = 0.99;
constexpr float kAssumedReachFactor = 2;
constexpr float kAssumedMargin = 3;

// Whom a step holds up.
enum class Caller { insert, vacuum };

bool is_unmeasured(const GenerationInfo& info) {
    return info.is_trained != 0 && !info.calibration.is_complete();
}

bool wants_finer_codes(lists::Family family, Relation index, const GenerationInfo& info, size_t dims) {
    return info.calibration.is_complete() && info.calibration.is_too_coarse() &&
           lists::can_refine(design_of(index, family, info.refinements), dims);
}

class Step {
public:
    Step(lists::Family family, const Writer& writer, Caller caller)
        : family_(family),
          caller_(caller),
          writer_(writer),
          meta_(read_meta(writer.index)),
          current_(Generation::open(writer.index, meta_.current)),
          dims_(current_->model().shape().dims),
          table_(writer.heap, writer.index, dims_) {}

    void run() {
        switch (meta_.stage) {
            case Stage::steady:
                enter(needs_retraining(meta_) ? Stage::training : Stage::measuring);
                break;
            case Stage::training:
                train();
                break;
            case Stage::moving:
                move();
                break;
            case Stage::measuring:
                measure();
                break;
            case Stage::sweeping:
                sweep();
                break;
        }
        table_.close();
    }

private:
    bool has_time() const { return std::chrono::steady_clock::now() < deadline_; }

    PageBudget new_budget() const {
        return caller_ == Caller::insert ? PageBudget() : PageBudget::unlimited();
    }

    void enter(Stage stage) const {
        update_meta(writer_, [&](Meta& meta) {
            meta.stage = stage;
            meta.progress = {};
        });
    }

    void save(const Progress& progress) const {
        update_meta(writer_, [&](Meta& meta) { meta.progress = progress; });
    }

    // From the first pages of a few lists, so that the work does not grow with the index.
    Reservoir sample_rows(size_t rows, size_t lists, uint64_t seed) const {
        Reservoir sample(rows, seed);
        const uint32_t count = current_->lists_per_table();
        const uint32_t stride = std::max<size_t>(1, count / lists);
        const auto add = [&](const pg::LockedPage& page) {
            sample.add_page(page, current_->model().layout());
        };
        for (uint32_t list = seed % stride; list < count; list += stride)
            current_->list(writer_.index, list).walk(add, kSampledPagesPerList * lists * stride / count);
        return sample;
    }

    void train() {
        const uint32_t refinements =
            meta_.current.refinements + wants_finer_codes(family_, writer_.index, meta_.current, dims_);
        const lists::Design design = design_of(writer_.index, family_, refinements);
        const uint64_t rows = meta_.counts.rows;
        const size_t centroids = lists::planned_centroids(design, dims_, rows, maintenance_bytes());
        if (centroids > 0 && meta_.progress.next.list < current_->lists_per_table()) {
            save(extend_draft(writer_, meta_, *current_, table_, centroids));
            return;
        }

        const Clusters clusters = read_draft(writer_.index, meta_, dims_);
        const size_t wanted = lists::planned_sample(design, dims_);
        const Matrix sample = table_.read_all(sample_rows(wanted, 256, meta_.trainings).first(wanted));
        const bool is_trained = lists::can_train(design, rows, sample, clusters);
        const std::vector<float> origin = mean_row(sample);
        GenerationInfo next =
            Generation::create(writer_, next_generation(meta_.current),
                               is_trained ? lists::train_model(design, rows, sample, clusters)
                                          : lists::untrained_model(design, origin));
        if (is_trained) {
            next.is_trained = 1;
            next.refinements = refinements;
            next.assumed_reach = kAssumedReachFactor * measured_effort(meta_.current, kAssumedRecall).reach;
            next.assumed_margin = kAssumedMargin;
        }
        update_meta(writer_, [&](Meta& meta) {
            meta.previous = std::exchange(meta.current, next);
            meta.stage = Stage::moving;
            meta.progress = {};
            meta.counts = {.rows = meta.counts.rows, .trained = meta.counts.rows};
            meta.trainings += next.is_trained;
        });
    }

    // Encodes the rows of the next page for the current generation, and advances.
    void encode_page(const Generation& previous, Progress& progress, lists::EncodedRows& encoded) {
        const lists::BlockLayout& layout = previous.model().layout();
        const size_t width = layout.filter_bytes();
        std::vector<lists::RowAddress> addresses;
        std::vector<std::byte> filters;
        previous.read_next_page(writer_.index, progress, [&](const pg::LockedPage& page) {
            const auto held = addresses_in(page, layout);
            addresses.assign(held.begin(), held.end());
            const std::byte* held_filters = layout.filters(block_of(page));
            filters.assign(held_filters, held_filters + held.size() * width);
        });

        lists::RowBatch batch{Matrix(0, dims_)};
        for (size_t slot = 0; slot < addresses.size(); ++slot) {
            const std::span<const float> vector =
                table_.read(addresses[slot], std::span(addresses).subspan(slot + 1));
            if (!vector.empty())
                batch.add(vector, addresses[slot], std::span(filters).subspan(slot * width, width));
        }
        current_->model().encode(batch, encoded);
        progress.rows += batch.addresses.size();
    }

    // Rows are copied, not removed, so a scan that began before this step misses none.
    void move() {
        const std::shared_ptr<Generation> previous = Generation::open(writer_.index, meta_.previous);
        Progress progress = meta_.progress;
        lists::EncodedRows encoded;
        const auto is_done = [&] { return progress.next.list >= previous->lists_per_table(); };
        while (!is_done()) {
            encode_page(*previous, progress, encoded);
            if (encoded.lists.size() >= kMovedRows || encoded.records.size() >= kMovedBytes || !has_time())
                break;
        }
        progress.begun = std::max(progress.begun, progress.next);
        update_meta(writer_, [&](Meta& meta) { meta.progress.begun = progress.begun; });
        pg::test_point("ivf rows read");
        PageBudget budget = new_budget();
        current_->append(writer_, encoded, meta_.progress.next < meta_.progress.begun ? &budget : nullptr);
        if (budget.is_spent()) {
            update_meta(writer_, [](Meta& meta) { meta.progress.awaits_vacuum = 1; });
            return;
        }

        update_meta(writer_, [&](Meta& meta) {
            meta.progress = progress;
            if (!is_done())
                return;
            meta.previous = {};
            meta.counts.trained = progress.rows;
            meta.counts.rows = progress.rows + meta.counts.added;
            meta.stage = meta.current.is_trained != 0 ? Stage::measuring : Stage::sweeping;
            meta.progress = {};
        });
    }

    // If one search is too long for a writer to wait for, the measuring is left to VACUUM.
    void measure() {
        lists::Calibration calibration = meta_.current.calibration;
        const Reservoir sample = sample_rows(kMeasuredQueries, 64, Random(calibration.queries()).next());
        if (sample.seen() == 0)
            calibration.skip();
        bool is_over = false;
        for (const lists::RowAddress query : sample.first(kMeasuredQueries)) {
            PageBudget budget = new_budget();
            table_.measure(*current_, query, calibration, &budget);
            is_over = budget.is_spent();
            if (is_over || calibration.is_complete() || !has_time())
                break;
        }
        update_meta(writer_, [&](Meta& meta) {
            meta.current.calibration = calibration;
            if (is_over || calibration.is_complete())
                meta.stage = Stage::sweeping;
        });
    }

    void sweep() const {
        const BlockNumber end = pg::page_count(writer_.index);
        const BlockNumber first = meta_.progress.block == InvalidBlockNumber ? 0 : meta_.progress.block;
        std::vector<BlockNumber> orphans;
        BlockNumber block = first;
        for (; block < end && block - first < kSweptBlocks && (block == first || has_time()); ++block) {
            check_interrupts();
            const pg::LockedPage page = pg::lock_any_page(writer_.index, block, pg::Lock::share);
            if (!page.is_new() && page.tag().retired_at == 0 && is_orphan(meta_, page))
                orphans.push_back(block);
        }
        pg::retire_pages(writer_.index, orphans);
        if (block < end)
            save({.block = block});
        else
            enter(wants_finer_codes(family_, writer_.index, meta_.current, dims_) ? Stage::training
                                                                                  : Stage::steady);
    }

    lists::Family family_;
    Caller caller_;
    const Writer& writer_;
    Meta meta_;
    std::shared_ptr<Generation> current_;
    size_t dims_;
    TableVectors table_;
    std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::now() + kStepTime;
};

// No snapshot protects a dying row, so its TOAST data can go between our seeing it and reading it. The server
// calls that corruption. It must not fail the statement, so the step is then left for later, and this is
// false.
bool try_step(lists::Family family, const Writer& writer, Caller caller) {
    const auto run = [&] {
        const pg::ScratchContext memory;
        const pg::InContext in_step(memory.get());
        Step(family, writer, caller).run();
    };
    if (IsInParallelMode()) {
        run();
        return true;
    }
    MemoryContext memory = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    const auto end = [&](void (*how)()) {
        pg::call(how);
        MemoryContextSwitchTo(memory);
        CurrentResourceOwner = owner;
    };
    pg::call(BeginInternalSubTransaction, nullptr);
    MemoryContextSwitchTo(memory);
    try {
        run();
    } catch (const pg::ServerError& error) {
        end(RollbackAndReleaseCurrentSubTransaction);
        if (error.data()->sqlerrcode != ERRCODE_DATA_CORRUPTED)
            throw;
        pg::call([&] {
            elog(LOG, "put off retraining index \"%s\": %s", RelationGetRelationName(writer.index),
                 error.what());
        });
        return false;
    } catch (...) {
        end(RollbackAndReleaseCurrentSubTransaction);
        throw;
    }
    end(ReleaseCurrentSubTransaction);
    return true;
}

// False if there is nothing to do, or it cannot be done now.
bool step_if_needed(lists::Family family, const Writer& writer, Caller caller) {
    // Reading TOAST data takes a snapshot.
    if (!ActiveSnapshotSet())
        return false;
    const bool is_vacuum = caller == Caller::vacuum;
    const pg::JobLock lock(writer.index, Job::maintenance, is_vacuum ? pg::Wait::yes : pg::Wait::no);
    if (!lock.is_held())
        return false;
    const Meta meta = read_meta(writer.index);
    const bool is_due = is_vacuum ? needs_retraining(meta) || is_unmeasured(meta.current)
                                  : needs_retraining(meta) && meta.progress.awaits_vacuum == 0;
    return is_due && try_step(family, writer, caller);
}

}  // namespace

double drift_of(const RowCounts& counts) {
    return std::min(
        1.0, static_cast<double>(counts.misfits) / static_cast<double>(std::max<uint64_t>(1, counts.rows)));
}

bool needs_retraining(const Meta& meta) {
    const RowCounts& counts = meta.counts;
    if (meta.stage != Stage::steady)
        return meta.current.exists();
    if (meta.current.is_trained == 0)
        return meta.current.exists() && counts.rows >= lists::kLeastTrainingRows &&
               counts.rows != counts.trained;
    return counts.added > kTurnover * counts.trained || counts.rows * kShrinkage < counts.trained ||
           drift_of(counts) > kMostDrift;
}

void retrain_a_little(lists::Family family, const Writer& writer) {
    step_if_needed(family, writer, Caller::insert);
}

void retrain_fully(lists::Family family, const Writer& writer) {
    // Inserts could keep it going for ever, so it stops after the generations that finer codes may take.
    constexpr uint32_t kMostGenerations = 4;
    const uint32_t first = read_meta(writer.index).current.number;
    while (step_if_needed(family, writer, Caller::vacuum) &&
           read_meta(writer.index).current.number - first <= kMostGenerations)
        index::Vacuum::pause();
}

bool is_orphan(const Meta& meta, const pg::PageView& page) {
    // The first generation is made without the maintenance lock, and may be half written.
    if (!meta.current.exists())
        return false;
    if (page.is(kDraftPage))
        return meta.stage != Stage::training;
    const uint32_t generation = page.tag().generation;
    return generation != kNoGeneration && generation != meta.current.number &&
           generation != meta.previous.number;
}

}  // namespace braid::ivf
