// Each member of the team inverts the rows that it scans, and writes a run to a temporary file whenever its
// memory is full. The leader merges the runs into the index.
#include <atomic>

#include "bm25/merge.h"
#include "bm25/meta.h"
#include "bm25/prose_notice.h"
#include "bm25/rows.h"
#include "bm25/text_config.h"
#include "bm25/verbs.h"
#include "index/progress.h"
#include "pg/space.h"
#include "pg/team.h"

extern "C" {
#include "catalog/index.h"
}

namespace braid::bm25 {
namespace {

// Smaller runs would be mostly dictionary, and larger ones are no quicker.
constexpr size_t kMinRunMemory = 2 << 20;
constexpr size_t kMaxRunMemory = 256 << 20;
// What an open run takes during a merge, roughly.
constexpr size_t kMemoryPerOpenRun = 128 << 10;
constexpr size_t kMinRunsPerMerge = 64;

struct Shared {
    std::atomic<uint32_t> runs;
    std::atomic<uint64_t> rows;
    ProseNotice prose;
};

struct RunSummary {
    uint64_t rows;
    uint64_t bytes;
};

class RunWriter final : public text::Sink {
public:
    explicit RunWriter(pg::TeamFile file) : file_(std::move(file)) {}

    void write(std::string_view bytes) override {
        file_.write(std::as_bytes(std::span(bytes)));
        size_ += bytes.size();
    }
    uint64_t close() {
        file_.close();
        return size_;
    }

private:
    pg::TeamFile file_;
    uint64_t size_ = 0;
};

class RunReader final : public text::Source {
public:
    RunReader(pg::TeamFile file, size_t size) : file_(std::move(file)), size_(size) {}

    size_t size() const override { return size_; }
    void copy(size_t offset, std::span<char> out) const override {
        file_.seek(offset);
        if (file_.read(std::as_writable_bytes(out)) != out.size())
            throw Error(ERRCODE_IO_ERROR, "unexpected end of a temporary file");
    }

private:
    mutable pg::TeamFile file_;
    size_t size_;
};

std::string run_name(uint32_t run, const char* part) {
    return strformat("%u.%s", run, part);
}

void write_run(pg::Team& team, const text::Inverter& rows) {
    const uint32_t run = team.shared<Shared>().runs++;
    RunWriter data(team.create_file(run_name(run, "data")));
    rows.write(data);
    const RunSummary summary{rows.row_count(), data.close()};
    RunWriter note(team.create_file(run_name(run, "summary")));
    note.write(text::bytes_of<RunSummary>({&summary, 1}));
    note.close();
    index::report_rows_done(static_cast<double>(team.shared<Shared>().rows += summary.rows));
}

void invert_table(pg::Team& team, const Meta& meta) {
    // The other half is for the analyzer's cache, and for arrays while they double.
    const size_t memory = std::clamp(team.memory() / 2, kMinRunMemory, kMaxRunMemory);
    RowEncoder encoder(team.index(), analysis_of(team.index(), meta));
    text::Inverter rows(meta.format);
    std::vector<std::byte> filter_bytes(index::filter_width(team.index()));
    team.scan_table([&](ItemPointerData tid, const Datum* values, const bool* nulls) {
        index::encode_filter_columns(team.index(), values, nulls, filter_bytes);
        team.shared<Shared>().prose.add_row(team.index(), values, nulls);
        encoder.encode(tid, values[0], nulls[0], filter_bytes,
                       [&](std::string_view bytes, bool is_null, text::Occurrences occurrences) {
                           rows.add(bytes, is_null, occurrences);
                       });
        if (rows.memory() >= memory) {
            write_run(team, rows);
            rows = text::Inverter(meta.format);
        }
    });
    if (rows.row_count() > 0)
        write_run(team, rows);
}

void merge_runs(pg::Team& team, Meta& meta) {
    const Shared& shared = team.shared<Shared>();
    const size_t max_runs = std::max(kMinRunsPerMerge, team.memory() * team.size() / kMemoryPerOpenRun);
    index::report_phase(index::Phase::merging, static_cast<double>(shared.rows));
    uint64_t rows_done = 0;
    for (uint32_t run = 0; run < shared.runs;) {
        std::vector<std::unique_ptr<text::Segment>> runs;
        std::vector<text::MergeInput> inputs;
        uint64_t size = 0;
        uint64_t rows = 0;
        for (; run < shared.runs && runs.size() < max_runs && size < max_merge_size(); ++run) {
            const auto summary =
                RunReader(team.open_file(run_name(run, "summary")), sizeof(RunSummary)).get<RunSummary>(0);
            runs.push_back(std::make_unique<text::Segment>(
                std::make_unique<RunReader>(team.open_file(run_name(run, "data")), summary.bytes)));
            inputs.push_back({runs.back().get(), nullptr});
            size += merge_size(summary.rows, summary.bytes);
            rows += summary.rows;
        }
        FileWriter file(team.index(), team.heap(), meta.next_generation++, pg::Logging::deferred);
        text::merge_segments(inputs, file);
        replace_segments(meta, {}, file.finish_segment(rows));
        index::report_rows_done(static_cast<double>(rows_done += rows));
    }
}

void work(pg::Team& team) {
    Meta meta = read_meta(team.index());
    invert_table(team, meta);
    team.wait_for_all();
    if (!team.is_leader())
        return;
    merge_runs(team, meta);
    const pg::LockedPage page = lock_meta(team.index(), pg::Lock::exclusive);
    pg::PageEdit edit(team.index(), pg::Logging::deferred);
    edit.modify(page).as<Meta>() = meta;
    edit.commit();
}

const pg::TeamTask build_task("bm25 build", work);

}  // namespace

index::BuildCounts build(Relation heap, Relation index, IndexInfo* info) {
    pg::write_metapage(index, [&](pg::MutablePage page) { init_metapage(index, page); });
    depend_on_text_config(index, analysis_of(index, read_meta(index)).text_config);
    index::report_phase(index::Phase::scanning, std::max(heap->rd_rel->reltuples, 0.0F));
    Shared shared{};
    const double table_rows =
        pg::run_team(build_task, heap, index, info, std::as_writable_bytes(std::span(&shared, 1)));
    // Not again for each REINDEX or TRUNCATE.
    if (!pg::call(ReindexIsProcessingIndex, RelationGetRelid(index)))
        shared.prose.report(index, shared.rows);
    return {table_rows, static_cast<double>(shared.rows)};
}

}  // namespace braid::bm25
