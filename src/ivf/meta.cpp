#include "ivf/meta.h"

#include <array>

#include "index/filter/filter.h"

extern "C" {
#include "common/pg_prng.h"
}

namespace braid::ivf {
namespace {

bool is_valid(const Meta& meta) {
    const GenerationInfo& current = meta.current;
    return meta.stage <= Stage::sweeping &&
           (current.exists() || (current.model == InvalidBlockNumber && current.is_trained == 0));
}

}  // namespace

void init_metapage(pg::MutablePage page) {
    page.init(kMetaPage, kNoGeneration, sizeof(Meta));
    page.as<Meta>() = {};
}

pg::LockedPage lock_metapage(Relation index, pg::Lock lock) {
    pg::LockedPage page = pg::lock_page(index, pg::kMetaBlock, kMetaPage, lock);
    if (page.body().size() != sizeof(Meta) || !is_valid(page.as<Meta>()))
        throw pg::corruption(index, "The metapage is not valid.");
    return page;
}

Meta read_meta(Relation index) {
    return lock_metapage(index).as<Meta>();
}

Meta update_meta(const Writer& writer, FunctionRef<void(Meta&)> change) {
    const pg::LockedPage page = lock_metapage(writer.index, pg::Lock::exclusive);
    pg::PageEdit edit(writer.index, writer.logging);
    change(edit.modify(page).as<Meta>());
    edit.commit();
    return page.as<Meta>();
}

uint32_t next_generation(const GenerationInfo& current) {
    return current.exists() ? current.number + 1 : 1 + pg_prng_uint32(&pg_global_prng_state) / 2;
}

DistancelessList::DistancelessList(Relation index)
    : layout_(kBlockBytes, 0, 1, index::filter_width(index)),
      list_(index, kNoGeneration, 0, layout_, pg::kMetaBlock, 0) {}

void DistancelessList::append(const Writer& writer, ItemPointerData tid,
                              std::span<const std::byte> filter_bytes) const {
    std::vector<std::byte> record(layout_.record_bytes());
    layout_.finish_record(record.data(), {}, address_of(tid), filter_bytes.data());
    list_.append(writer, std::array<const std::byte*, 1>{record.data()});
}

}  // namespace braid::ivf
