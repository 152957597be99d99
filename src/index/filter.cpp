#include "index/filter.h"

namespace braid::index {

// No type has an operator class for a filter column yet, so an index has none.
size_t filter_width(Relation) {
    return 0;
}

void encode_filter_columns(Relation, const Datum*, const bool*, std::span<std::byte>) {}

Filter::Filter(Relation, std::span<const ScanKeyData> keys, const RowSet* allowed)
    : has_keys_(!keys.empty()), allowed_(allowed) {}

bool Filter::accepts(const std::byte*, ItemPointerData tid) const {
    return allowed_ == nullptr || allowed_->contains(pg::tid_number(tid));
}

}  // namespace braid::index
