// The metapage, and the one list that hangs from it.
#pragma once

#include "ivf/chain.h"

namespace braid::ivf {

void init_metapage(pg::MutablePage page);
pg::LockedPage lock_metapage(Relation index, pg::Lock lock = pg::Lock::share);
Meta read_meta(Relation index);
// Returns the metapage as changed.
Meta update_meta(const Writer& writer, FunctionRef<void(Meta&)> change);

// The rows whose vector is NULL, or zero under cosine. Their records have no code.
class DistancelessList {
public:
    explicit DistancelessList(Relation index);
    DistancelessList(const DistancelessList&) = delete;
    DistancelessList& operator=(const DistancelessList&) = delete;

    const List& list() const { return list_; }
    void append(const Writer& writer, ItemPointerData tid, std::span<const std::byte> filter_bytes) const;

private:
    lists::BlockLayout layout_;
    List list_;
};

// Generations are numbered on from a random start, so that no cache mistakes a rebuilt index for the old one.
uint32_t next_generation(const GenerationInfo& current);

}  // namespace braid::ivf
