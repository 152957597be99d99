#include <algorithm>
#include <unordered_set>
#include <utility>

#include "bm25/merge.h"
#include "bm25/meta.h"
#include "bm25/verbs.h"
#include "pg/space.h"

namespace braid::bm25 {
namespace {

// How readily VACUUM writes rows anew. Compacting makes searches fastest, but copies a row often, and the old
// copy waits for every older snapshot. While the last compaction's does, VACUUM copies about as rarely as
// inserts do; or else a long transaction would leave the file larger by one copy for each VACUUM.
class Rewriter {
public:
    Rewriter(const index::Vacuum& vacuum, const Meta& meta)
        : index_(vacuum.index), heap_(vacuum.heap), compacts_(!pg::is_held_back(heap_, meta.compacted_at)) {}

    // Compacting merges a segment with the smaller ones once they are an eighth of its size.
    std::vector<size_t> choose_merge(std::span<const SegmentRef> segments) const {
        return bm25::choose_merge(segments, compacts_ ? 1.125 : kInsertMergeRatio, max_merge_size());
    }

    // Until this share of a segment's rows is dead, it gets tombstones.
    double max_dead_share() const { return compacts_ ? 0.1 : 0.5; }

    void merge(std::span<const SegmentRef> segments, std::span<const text::DocSet* const> dead = {}) const {
        bm25::merge(index_, heap_, segments, dead);
        if (compacts_)
            change_meta(index_, [now = pg::retirement_time()](Meta& meta) { meta.compacted_at = now; });
    }

private:
    Relation index_;
    Relation heap_;
    bool compacts_;
};

// Moves the pending rows to a segment, and claims every segment for as long as the caller holds the vacuum
// lock. No file is being written at that moment, so an older page that the result does not name is garbage.
Meta claim_segments(const index::Vacuum& vacuum) {
    const pg::JobLock merging(vacuum.index, Job::merge, pg::Wait::yes);
    const pg::JobLock flushing(vacuum.index, Job::flush, pg::Wait::yes);
    flush_log(vacuum.index, vacuum.heap);
    change_meta(vacuum.index, [](Meta& meta) { meta.vacuum_horizon = meta.next_generation; });
    return read_meta(vacuum.index);
}

// A segment's dead rows, old and new, and what it counts without them.
struct Survey {
    text::DocSet dead;
    SegmentRef live;
    bool has_changed;

    double dead_share() const { return static_cast<double>(dead.count()) / (dead.count() + live.rows); }
};

Survey survey(index::Vacuum& vacuum, const SegmentRef& ref, text::RowFormat format, index::TidTest is_dead) {
    const auto [segment, tombstones] = open_segment(std::make_shared<Relation>(vacuum.index), ref, format);
    const text::Doc total = segment->doc_count();
    text::DocSet dead(total);
    text::RowCursor rows(*segment, text::kScanReadAhead);
    uint32_t live = 0;
    for (text::Doc doc = 0; doc < total; ++doc) {
        if (doc % 1024 == 0)
            index::Vacuum::pause();
        if (tombstones->contains(doc) || is_dead(tid_of(rows[doc])))
            dead.insert(doc);
        else
            ++live;
    }
    vacuum.rows_left += live;
    vacuum.rows_removed += ref.rows - live;
    const auto bytes = static_cast<uint32_t>(segment->source().size() * live / total);
    return {std::move(dead), {ref.data, ref.tombstones, live, bytes}, live != ref.rows};
}

void add_tombstones(const index::Vacuum& vacuum, const SegmentRef& ref, const Survey& found) {
    const text::Segment segment(open_file(std::make_shared<Relation>(vacuum.index), ref.data));
    FileWriter file(vacuum.index, vacuum.heap, take_generation(vacuum.index));
    text::write_tombstones(segment, found.dead, file);
    SegmentRef updated = found.live;
    updated.tombstones = file.finish();
    change_meta(vacuum.index, [&](Meta& meta) { replace_segments(meta, {&ref, 1}, updated); });
    retire_file(vacuum.index, ref.tombstones);
}

// Frees what a crash or a cancelled merge left behind, and refills the free space map.
void collect_pages(index::Vacuum& vacuum, const Meta& claimed) {
    std::unordered_set<uint32_t> in_use;
    for (const SegmentRef& segment : claimed.segments())
        in_use.insert({segment.data.generation, segment.tombstones.generation});
    std::vector<BlockNumber> free;
    std::vector<BlockNumber> leaked;
    const BlockNumber pages = pg::page_count(vacuum.index);
    for (BlockNumber block = pg::kMetaBlock + 1; block < pages; ++block) {
        index::Vacuum::pause();
        const pg::LockedPage page =
            pg::lock_any_page(vacuum.index, block, pg::Lock::share, InvalidBuffer, vacuum.strategy);
        if (page.is_new() || page.tag().retired_at != 0)
            free.push_back(block);
        else if ((page.is(kDataPage) || page.is(kDirectoryPage)) &&
                 page.tag().generation < claimed.vacuum_horizon && !in_use.contains(page.tag().generation))
            leaked.push_back(block);
    }
    pg::retire_pages(vacuum.index, leaked);
    pg::offer_free_pages(vacuum.index, free);
    vacuum.free_pages = static_cast<BlockNumber>(free.size() + leaked.size());
}

}  // namespace

// A row that reaches the log after the claim was inserted after VACUUM listed the dead ones.
void remove_dead(index::Vacuum& vacuum, index::TidTest is_dead) {
    const pg::JobLock vacuuming(vacuum.index, Job::vacuum, pg::Wait::yes);
    const Meta claimed = claim_segments(vacuum);
    const std::span<const SegmentRef> segments = claimed.segments();
    std::vector<Survey> surveys;
    std::vector<SegmentRef> live;
    for (const SegmentRef& segment : segments)
        live.push_back(surveys.emplace_back(survey(vacuum, segment, claimed.format, is_dead)).live);

    // Segments that are due for a merge lose their dead rows in it. To write them twice would take the room
    // of a third copy, since the first cannot be reused yet.
    const Rewriter rewriter(vacuum, claimed);
    const std::vector<size_t> due = rewriter.choose_merge(live);
    std::vector<const text::DocSet*> dead;
    dead.reserve(due.size());
    for (const size_t i : due)
        dead.push_back(&surveys[i].dead);
    if (!due.empty())
        rewriter.merge(segments_at(segments, due), dead);
    for (size_t i = 0; i < segments.size(); ++i) {
        if (std::ranges::find(due, i) != due.end())
            continue;
        if (surveys[i].dead_share() > rewriter.max_dead_share())
            rewriter.merge(segments.subspan(i, 1), std::array{&std::as_const(surveys[i].dead)});
        else if (surveys[i].has_changed)
            add_tombstones(vacuum, segments[i], surveys[i]);
    }
}

void clean_up(index::Vacuum& vacuum) {
    const pg::JobLock vacuuming(vacuum.index, Job::vacuum, pg::Wait::yes);
    Meta claimed = claim_segments(vacuum);
    collect_pages(vacuum, claimed);
    const Rewriter rewriter(vacuum, claimed);
    // Bounded, since writers may add segments as fast as they are merged.
    for (uint32_t rounds = claimed.segment_count / 2; rounds > 0; --rounds) {
        const std::vector<size_t> due = rewriter.choose_merge(claimed.segments());
        if (due.empty())
            break;
        rewriter.merge(segments_at(claimed.segments(), due));
        claimed = claim_segments(vacuum);
    }
    for (const SegmentRef& segment : claimed.segments())
        vacuum.rows_left += segment.rows;
}

}  // namespace braid::bm25
