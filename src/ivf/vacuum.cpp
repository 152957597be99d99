// One pass over the file in block order. Rows never move between pages meanwhile: moving takes the same lock.
#include <map>

#include "ivf/generation.h"
#include "ivf/retrain.h"
#include "ivf/verbs.h"
#include "pg/space.h"

namespace braid::ivf {
namespace {

class Sweep {
public:
    Sweep(index::Vacuum& pass, index::TidTest is_dead)
        : pass_(pass),
          is_dead_(is_dead),
          writer_{pass.index, pass.heap},
          meta_(read_meta(pass.index)),
          distanceless_(pass.index) {
        if (meta_.current.exists())
            current_ = Generation::open(pass.index, meta_.current);
        if (meta_.previous.exists())
            previous_ = Generation::open(pass.index, meta_.previous);
    }

    void run() {
        const BlockNumber end = pg::page_count(pass_.index);
        for (BlockNumber block = pg::kMetaBlock + 1; block < end; ++block) {
            index::Vacuum::pause();
            visit(pg::lock_any_page(pass_.index, block, pg::Lock::exclusive, InvalidBuffer, pass_.strategy));
        }
        for (const auto& [key, room] : first_room_)
            list_of(key.first, key.second).set_open(writer_, room.block);
        pg::retire_pages(pass_.index, orphans_);
        pg::offer_free_pages(pass_.index, free_);

        pass_.rows_left = static_cast<double>(rows_with_distance_ + distanceless_rows_);
        pass_.free_pages = orphans_.size() + free_.size();
        if (!current_)
            return;
        update_meta(writer_, [&](Meta& meta) {
            meta.counts.rows = rows_with_distance_;
            // A saved sample may name rows that are now gone, so the training starts over.
            if (meta.progress.region != InvalidBlockNumber)
                meta.progress = {};
        });
    }

private:
    struct Room {
        uint32_t position;
        BlockNumber block;
    };

    List list_of(uint32_t generation, uint32_t number) const {
        if (generation == kNoGeneration)
            return distanceless_.list();
        return (generation == meta_.current.number ? current_ : previous_)->list(pass_.index, number);
    }

    void visit(const pg::LockedPage& page) {
        if (page.is_new() || page.tag().retired_at != 0)
            free_.push_back(page.block());
        else if (is_orphan(meta_, page))
            orphans_.push_back(page.block());
        else if (page.tag().type.kind == kListPage.kind &&
                 (current_ || page.tag().generation == kNoGeneration))
            clean(page);
    }

    void clean(const pg::LockedPage& page) {
        const uint32_t generation = page.tag().generation;
        const Place place{page.as<ListHeader>().list, page.tag().label};
        const List list = list_of(generation, place.list);
        list.check(page);
        const uint32_t removed = remove_dead_rows(page, list.layout());
        const uint32_t left = page.as<ListHeader>().rows;

        const bool is_previous = previous_ && generation == previous_->number();
        if (left < list.layout().capacity() && !is_previous) {
            const Room room{place.position, page.block()};
            Room& first = first_room_.try_emplace({generation, place.list}, room).first->second;
            if (room.position < first.position)
                first = room;
        }
        // A row is counted in one table of one generation.
        if (generation == kNoGeneration)
            distanceless_rows_ += left;
        else if (is_previous ? place >= meta_.progress.next && place.list < previous_->lists_per_table()
                             : place.list < current_->lists_per_table())
            rows_with_distance_ += left;
        else
            return;
        pass_.rows_removed += removed;
    }

    // Fills each hole with the page's last row. Returns how many rows it removed.
    uint32_t remove_dead_rows(const pg::LockedPage& page, const lists::BlockLayout& layout) const {
        const auto addresses = addresses_in(page, layout);
        std::vector<uint32_t> dead;
        for (size_t slot = addresses.size(); slot-- > 0;) {
            if (is_dead_(tid_of(addresses[slot])))
                dead.push_back(slot);
        }
        if (dead.empty())
            return 0;
        pg::PageEdit edit(pass_.index);
        const pg::MutablePage image = edit.modify(page);
        std::vector<std::byte> record(layout.record_bytes());
        for (const uint32_t slot : dead) {
            layout.get(block_of(image), --image.as<ListHeader>().rows, record.data());
            layout.put(block_of(image), slot, record.data());
        }
        edit.commit();
        return dead.size();
    }

    index::Vacuum& pass_;
    index::TidTest is_dead_;
    Writer writer_;
    Meta meta_;
    DistancelessList distanceless_;
    std::shared_ptr<Generation> current_;
    std::shared_ptr<Generation> previous_;

    std::map<std::pair<uint32_t, uint32_t>, Room> first_room_;  // by generation and list
    std::vector<BlockNumber> orphans_;
    std::vector<BlockNumber> free_;
    uint64_t rows_with_distance_ = 0;
    uint64_t distanceless_rows_ = 0;
};

}  // namespace

void remove_dead(index::Vacuum& pass, index::TidTest is_dead) {
    const pg::JobLock lock(pass.index, Job::maintenance, pg::Wait::yes);
    Sweep(pass, is_dead).run();
}

}  // namespace braid::ivf
