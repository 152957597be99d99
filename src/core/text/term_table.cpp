#include "core/text/term_table.h"

namespace braid::text {

uint32_t TermTable::insert(Slot& slot, std::string_view term, const ShortKey& key) {
    const uint32_t id = size();
    spellings_.resize(starts_.back());
    spellings_ += term;
    starts_.push_back(static_cast<uint32_t>(spellings_.size()));
    slot = {key, id};

    if (starts_.size() * 2 > slots_.size()) {
        std::vector<Slot> larger(slots_.size() * 2);
        for (const Slot& old : slots_) {
            if (old.id == kAbsent)
                continue;
            size_t at = old.key.hash() & (larger.size() - 1);
            while (larger[at].id != kAbsent)
                at = (at + 1) & (larger.size() - 1);
            larger[at] = old;
        }
        slots_ = std::move(larger);
    }
    return id;
}

}  // namespace braid::text
