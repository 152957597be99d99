// Filter columns: the columns after the first. A method stores a fixed number of bytes for each row, and
// hands them back to be tested; only this file knows what they mean.
#pragma once

#include <span>
#include <vector>

#include "core/id_set.h"
#include "pg/fence.h"
#include "pg/tid.h"

extern "C" {
#include "access/skey.h"
}

namespace braid::index {

// 0 if the index has no filter column.
size_t filter_width(Relation index);

// `values` and `nulls` are those of the whole index row. Equal values give equal bytes.
void encode_filter_columns(Relation index, const Datum* values, const bool* nulls, std::span<std::byte> out);

// Rows by the address that indexes hold for them, as pg::tid_number gives it.
using RowSet = IdSet<uint64_t>;

class Filter {
public:
    Filter(Relation index, std::span<const ScanKeyData> keys, const RowSet* allowed);

    bool accepts_all() const { return !has_keys_ && allowed_ == nullptr; }
    // `stored` need not be aligned. May be called with a buffer locked.
    bool accepts(const std::byte* stored, ItemPointerData tid) const;
    // Some accepted rows may fail the keys.
    bool needs_recheck() const { return has_keys_; }

private:
    bool has_keys_;
    const RowSet* allowed_;
};

}  // namespace braid::index
