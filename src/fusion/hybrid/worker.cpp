#include "fusion/hybrid/worker.h"

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <unordered_map>

#include "pg/receiver.h"

extern "C" {
#include "access/parallel.h"
#include "access/xact.h"
#include "executor/spi.h"
#include "executor/tqueue.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
}

namespace braid::fusion {
namespace {

enum SharedKey : uint64 { kTextKey = 1, kParametersKey, kTypesKey, kQueueKey };
constexpr size_t kQueueBytes = 256 * 1024;

// A statement that a worker runs. Until it is finished, this backend is in parallel mode. After an error the
// transaction's abort stops the worker.
class Worker {
public:
    Worker(const Statement& statement, std::span<const Oid> types) : types_(types) {
        ParamListInfo parameters = statement.parameters();
        const char* text = statement.text().c_str();
        pg::call([&] { launch(text, parameters); });
    }

    // Nothing if the server had no worker to spare.
    std::optional<Rows> finish() {
        std::optional<Rows> rows;
        if (context_->nworkers_launched > 0) {
            rows.emplace(types_.size());
            TupleDesc columns = columns_of(types_);
            while (HeapTuple row = pg::call([&] { return receive(); }))
                rows->add(row, columns);
        }
        pg::call([&] {
            // This raises the worker's error, if that is why its rows ended.
            WaitForParallelWorkersToFinish(context_);
            DestroyParallelContext(context_);
            ExitParallelMode();
        });
        return rows;
    }

private:
    void launch(const char* text, ParamListInfo parameters) {
        EnterParallelMode();
        context_ = CreateParallelContext("$libdir/pg_braid", "braid_hybrid_worker", 1);
        const size_t text_bytes = std::strlen(text) + 1;
        const size_t parameter_bytes = EstimateParamListSpace(parameters);
        const oidvector* types = buildoidvector(types_.data(), static_cast<int>(types_.size()));
        const size_t type_bytes = VARSIZE(types);
        for (const size_t bytes : {text_bytes, parameter_bytes, type_bytes, kQueueBytes}) {
            shm_toc_estimate_chunk(&context_->estimator, bytes);
            shm_toc_estimate_keys(&context_->estimator, 1);
        }
        InitializeParallelDSM(context_);
        if (context_->seg == nullptr)
            return;
        std::memcpy(share(kTextKey, text_bytes), text, text_bytes);
        std::memcpy(share(kTypesKey, type_bytes), types, type_bytes);
        char* serialized = share(kParametersKey, parameter_bytes);
        SerializeParamList(parameters, &serialized);
        shm_mq* queue = shm_mq_create(share(kQueueKey, kQueueBytes), kQueueBytes);
        shm_mq_set_receiver(queue, MyProc);
        LaunchParallelWorkers(context_);
        if (context_->nworkers_launched == 0)
            return;
        elog(DEBUG1, "searching one side in a parallel worker");
        reader_ = CreateTupleQueueReader(shm_mq_attach(queue, context_->seg, context_->worker[0].bgwhandle));
    }

    char* share(SharedKey key, size_t bytes) const {
        void* place = shm_toc_allocate(context_->toc, bytes);
        shm_toc_insert(context_->toc, key, place);
        return static_cast<char*>(place);
    }

    HeapTuple receive() const {
        MinimalTuple row = TupleQueueReaderNext(reader_, false, nullptr);
        return row != nullptr ? heap_tuple_from_minimal_tuple(row) : nullptr;
    }

    std::span<const Oid> types_;
    ParallelContext* context_ = nullptr;
    TupleQueueReader* reader_ = nullptr;
};

void work(dsm_segment* segment, shm_toc* toc) {
    const auto find = [&](SharedKey key) { return pg::call(shm_toc_lookup, toc, key, false); };
    auto* queue = static_cast<shm_mq*>(find(kQueueKey));
    auto* parameters = static_cast<char*>(find(kParametersKey));
    const auto* types = static_cast<const oidvector*>(find(kTypesKey));
    debug_query_string = static_cast<const char*>(find(kTextKey));
    DestReceiver* leader = pg::call([&] {
        shm_mq_set_sender(queue, MyProc);
        return CreateTupleQueueDestReceiver(shm_mq_attach(queue, segment, nullptr));
    });
    const auto send = [&](TupleTableSlot* row) { pg::call(leader->receiveSlot, row, leader); };
    pg::RowReceiver receiver({types->values, static_cast<size_t>(types->dim1)}, send);
    const SpiConnection connection;
    pg::call([&] {
        SPIExecuteOptions options{};
        options.params = RestoreParamList(&parameters);
        options.read_only = true;
        options.dest = receiver.destination();
        if (SPI_execute_extended(debug_query_string, &options) < 0)
            elog(ERROR, "could not run \"%s\"", debug_query_string);
        leader->rShutdown(leader);
    });
}

using Clock = std::chrono::steady_clock;

// What a pair of statements has taken lately in this backend.
class History {
public:
    // Never destroyed, and shared, as the plans are.
    static std::shared_ptr<History> of(const BySide<const Statement*>& statements) {
        constexpr size_t kMostKept = 256;
        static auto& histories = *new std::unordered_map<std::string, std::shared_ptr<History>>;
        if (histories.size() >= kMostKept)
            histories.clear();
        std::shared_ptr<History>& history =
            histories[statements[kVectorSide]->text() + statements[kTextSide]->text()];
        if (!history)
            history = std::make_shared<History>();
        return history;
    }

    // The worker gets the quicker side, as it starts late and with empty caches.
    Side quicker_side() const { return sides_[kVectorSide] < sides_[kTextSide] ? kVectorSide : kTextSide; }

    bool favours_a_worker() {
        // The default cost stands for the 14 ms that a worker takes to get going.
        const double start = parallel_setup_cost * 14e-6;
        const auto [quicker, slower] = std::minmax(sides_[kVectorSide], sides_[kTextSide]);
        ++calls_;
        if (start == 0)
            return true;
        if (std::min(quicker, slower - start) < start / 2)
            return false;
        // The way that has been slower is tried now and then, in case things have changed.
        constexpr uint64_t kRetryEvery = 16;
        return (at_once_ < quicker + slower) != (calls_ % kRetryEvery == 0);
    }

    void note_side(Side side, Clock::time_point start) { note(sides_[side], start); }
    void note_at_once(Clock::time_point start) { note(at_once_, start); }

private:
    // The first call also plans, and fills caches.
    void note(double& average, Clock::time_point start) const {
        const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
        if (calls_ > 1)
            average = average == 0 ? seconds : (average + seconds) / 2;
    }

    uint64_t calls_ = 0;
    BySide<double> sides_{};
    double at_once_ = 0;
};

}  // namespace

BySide<Rows> run_both_sides(const BySide<const Statement*>& statements, std::span<const Oid> types,
                            FunctionRef<bool()> is_parallel_safe) {
    const std::shared_ptr<History> history = History::of(statements);
    BySide<Rows> rows;
    const auto run_here = [&](Side side) {
        const Clock::time_point start = Clock::now();
        rows[side] = statements[side]->run(types);
        history->note_side(side, start);
    };
    const Side quicker = history->quicker_side();
    const Side slower = quicker == kVectorSide ? kTextSide : kVectorSide;
    if (!history->favours_a_worker() || max_parallel_workers_per_gather == 0 || IsInParallelMode() ||
        !is_parallel_safe()) {
        run_here(slower);
        run_here(quicker);
        return rows;
    }
    const Clock::time_point start = Clock::now();
    Worker worker(*statements[quicker], types);
    run_here(slower);
    if (std::optional<Rows> found = worker.finish())
        rows[quicker] = *std::move(found);
    else
        run_here(quicker);
    history->note_at_once(start);
    return rows;
}

}  // namespace braid::fusion

extern "C" PGDLLEXPORT void braid_hybrid_worker(dsm_segment* segment, shm_toc* toc) {
    braid::pg::fence([&] { braid::fusion::work(segment, toc); });
}
