#include "core/text/term_table.h"

namespace braid::text {

uint32_t TermTable::insert(Slot& slot, std::string_view term, uint32_t hash) {
    const uint32_t id = size();
    put(records_, id);
    const auto offset = static_cast<uint32_t>(records_.size());
    records_.push_back(static_cast<char>(term.size()));
    records_ += term;
    offsets_.push_back(offset);
    slot = {hash, offset};

    if (offsets_.size() * 2 > slots_.size()) {
        std::vector<Slot> larger(slots_.size() * 2);
        for (const Slot old : slots_) {
            if (!old.is_used())
                continue;
            size_t at = old.hash & (larger.size() - 1);
            while (larger[at].is_used())
                at = (at + 1) & (larger.size() - 1);
            larger[at] = old;
        }
        slots_ = std::move(larger);
    }
    return id;
}

}  // namespace braid::text
