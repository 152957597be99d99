#include "pg/team.h"

#include <algorithm>
#include <atomic>
#include <new>

extern "C" {
#include "access/genam.h"
#include "access/parallel.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/index.h"
#include "nodes/execnodes.h"
#include "optimizer/optimizer.h"
#include "storage/buffile.h"
#include "storage/condition_variable.h"
#include "storage/sharedfileset.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"
}

namespace braid::pg {

// In shared memory, followed by the caller's bytes and, with workers, the parallel scan.
struct alignas(16) TeamState {
    NameData task;
    Oid heap;
    Oid index;
    bool is_concurrent;
    size_t shared_size;
    size_t scan_offset;  // 0 if the leader works alone
    SharedFileSet files;
    ConditionVariable changed;
    std::atomic<int> size;  // 0 until the leader knows how many workers started
    std::atomic<int> joined;
    std::atomic<int> arrived;
    std::atomic<uint64_t> round;
    std::atomic<uint64_t> next_item;
    std::atomic<uint64_t> table_rows;
    std::atomic<bool> has_broken_hot_chain;

    std::byte* shared() { return reinterpret_cast<std::byte*>(this + 1); }
    ParallelTableScanDesc scan() {
        return reinterpret_cast<ParallelTableScanDesc>(reinterpret_cast<std::byte*>(this) + scan_offset);
    }
};

namespace {

constexpr uint64 kStateKey = 0xB4A1D00000000001;

const TeamTask* tasks = nullptr;

void wait_until(TeamState& state, FunctionRef<bool()> is_done) {
    call([&] {
        while (!is_done())
            ConditionVariableSleep(&state.changed, PG_WAIT_EXTENSION);
        ConditionVariableCancelSleep();
    });
}

struct Job {
    const TeamTask& task;
    Relation heap;
    Relation index;
    IndexInfo* info;
    std::span<std::byte> shared;

    size_t state_size() const { return TYPEALIGN(16, sizeof(TeamState) + shared.size()); }

    TeamState& place_state(void* memory, dsm_segment* segment) const {
        auto& state = *new (memory) TeamState{};
        strlcpy(NameStr(state.task), task.name(), NAMEDATALEN);
        state.heap = RelationGetRelid(heap);
        state.index = RelationGetRelid(index);
        state.is_concurrent = info->ii_Concurrent;
        state.shared_size = shared.size();
        std::copy(shared.begin(), shared.end(), state.shared());
        ConditionVariableInit(&state.changed);
        call(SharedFileSetInit, &state.files, segment);
        return state;
    }

    void lead(TeamState& state, int size) const {
        state.size = size;
        ConditionVariableBroadcast(&state.changed);
        Team team(state, 0, heap, index, info);
        task.run(team);
    }

    double collect(TeamState& state) const {
        std::copy_n(state.shared(), shared.size(), shared.begin());
        info->ii_BrokenHotChain |= state.has_broken_hot_chain;
        return static_cast<double>(state.table_rows);
    }
};

double run_alone(const Job& job) {
    // The segment is what deletes the temporary files after an error.
    dsm_segment* segment = call(dsm_create, job.state_size(), 0);
    TeamState& state = job.place_state(dsm_segment_address(segment), segment);
    job.lead(state, 1);
    const double rows = job.collect(state);
    call(dsm_detach, segment);
    return rows;
}

double run_with_workers(const Job& job, int workers) {
    call(EnterParallelMode);
    ParallelContext* context = call(CreateParallelContext, "$libdir/pg_braid", "braid_team_worker", workers);
    const bool is_concurrent = job.info->ii_Concurrent;
    Snapshot snapshot =
        is_concurrent ? call([] { return RegisterSnapshot(GetTransactionSnapshot()); }) : SnapshotAny;
    const size_t size = job.state_size() + call(table_parallelscan_estimate, job.heap, snapshot);
    call([&] {
        shm_toc_estimate_chunk(&context->estimator, size);
        shm_toc_estimate_keys(&context->estimator, 1);
        InitializeParallelDSM(context);
    });

    double rows = 0;
    if (context->seg == nullptr) {
        rows = run_alone(job);
    } else {
        TeamState& state = job.place_state(call(shm_toc_allocate, context->toc, size), context->seg);
        state.scan_offset = job.state_size();
        call([&] {
            table_parallelscan_initialize(job.heap, state.scan(), snapshot);
            shm_toc_insert(context->toc, kStateKey, &state);
            LaunchParallelWorkers(context);
            WaitForParallelWorkersToAttach(context);
        });
        job.lead(state, context->nworkers_launched + 1);
        call(WaitForParallelWorkersToFinish, context);
        rows = job.collect(state);
    }
    call([&] {
        if (is_concurrent)
            UnregisterSnapshot(snapshot);
        DestroyParallelContext(context);
        ExitParallelMode();
    });
    return rows;
}

void work(dsm_segment* segment, shm_toc* toc) {
    auto& state = *static_cast<TeamState*>(call(shm_toc_lookup, toc, kStateKey, false));
    const LOCKMODE heap_lock = state.is_concurrent ? ShareUpdateExclusiveLock : ShareLock;
    const LOCKMODE index_lock = state.is_concurrent ? RowExclusiveLock : AccessExclusiveLock;
    Relation heap = call(table_open, state.heap, heap_lock);
    Relation index = call(index_open, state.index, index_lock);
    IndexInfo* info = call(BuildIndexInfo, index);
    info->ii_Concurrent = state.is_concurrent;
    call(SharedFileSetAttach, &state.files, segment);

    wait_until(state, [&] { return state.size != 0; });
    Team team(state, ++state.joined, heap, index, info);
    TeamTask::named(NameStr(state.task)).run(team);

    call(index_close, index, index_lock);
    call(table_close, heap, heap_lock);
}

}  // namespace

TeamTask::TeamTask(const char* name, void (*work)(Team&)) noexcept
    : name_(name), work_(work), next_(std::exchange(tasks, this)) {}

const TeamTask& TeamTask::named(const char* name) {
    for (const TeamTask* task = tasks; task != nullptr; task = task->next_)
        if (std::strcmp(task->name_, name) == 0)
            return *task;
    throw Error(kInternalError, strformat("unknown parallel task \"%s\"", name));
}

TeamFile::~TeamFile() {
    if (file_ != nullptr && !unwinding())
        BufFileClose(file_);
}

void TeamFile::write(std::span<const std::byte> bytes) {
    call(BufFileWrite, file_, const_cast<std::byte*>(bytes.data()), bytes.size());
}

size_t TeamFile::read(std::span<std::byte> bytes) {
    return call(BufFileRead, file_, bytes.data(), bytes.size());
}

void TeamFile::seek(uint64_t offset) {
    if (call(BufFileSeek, file_, 0, static_cast<off_t>(offset), SEEK_SET) != 0)
        throw Error(ERRCODE_IO_ERROR, "could not seek in a temporary file");
}

void TeamFile::close() {
    call(BufFileClose, std::exchange(file_, nullptr));
}

int Team::size() const {
    return state_.size;
}

std::span<std::byte> Team::shared_bytes() const {
    return {state_.shared(), state_.shared_size};
}

void Team::wait_for_all() {
    const uint64_t round = state_.round;
    if (++state_.arrived < size()) {
        wait_until(state_, [&] { return state_.round != round; });
        return;
    }
    state_.arrived = 0;
    state_.next_item = 0;
    ++state_.round;
    ConditionVariableBroadcast(&state_.changed);
}

void Team::share_out(size_t count, FunctionRef<void(size_t)> visit) {
    for (size_t item = state_.next_item++; item < count; item = state_.next_item++) {
        check_interrupts();
        visit(item);
    }
    wait_for_all();
}

void Team::scan_table(TableRowCallback visit) {
    RowVisitor rows(visit);
    state_.table_rows += static_cast<uint64_t>(call([&] {
        TableScanDesc scan =
            state_.scan_offset != 0 ? table_beginscan_parallel(heap_, state_.scan()) : nullptr;
        return table_index_build_scan(heap_, index_, info_, true, is_leader(), &RowVisitor::callback, &rows,
                                      scan);
    }));
    if (info_->ii_BrokenHotChain)
        state_.has_broken_hot_chain = true;
}

TeamFile Team::create_file(const std::string& name) {
    return TeamFile(call(BufFileCreateFileSet, &state_.files.fs, name.c_str()));
}

TeamFile Team::open_file(const std::string& name) {
    return TeamFile(call(BufFileOpenFileSet, &state_.files.fs, name.c_str(), O_RDONLY, false));
}

void Team::delete_file(const std::string& name) {
    call(BufFileDeleteFileSet, &state_.files.fs, name.c_str(), false);
}

double run_team(const TeamTask& task, Relation heap, Relation index, IndexInfo* info,
                std::span<std::byte> shared, size_t least_memory) {
    const Job job{task, heap, index, info, shared};
    // Workers inherit the active snapshot, and some rebuilds (ON COMMIT DELETE ROWS) run without one.
    int workers = ActiveSnapshotSet()
                      ? call(plan_create_index_workers, RelationGetRelid(heap), RelationGetRelid(index))
                      : 0;
    while (workers > 0 && (workers + 1) * least_memory > static_cast<size_t>(maintenance_work_mem) * 1024)
        --workers;
    return workers > 0 ? run_with_workers(job, workers) : run_alone(job);
}

}  // namespace braid::pg

extern "C" PGDLLEXPORT void braid_team_worker(dsm_segment* segment, shm_toc* toc) {
    braid::pg::fence([&] { braid::pg::work(segment, toc); });
}
