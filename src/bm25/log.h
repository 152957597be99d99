// The pending log: the newest rows, in a ring of pages.
#pragma once

#include <optional>

#include "bm25/format.h"

namespace braid::bm25 {

// Returns how many bytes the log then holds, or nothing if the record does not fit.
std::optional<uint64_t> append_to_log(Relation index, Relation heap, std::string_view record);

// The records from `start` to the end that `meta` shows. Nothing if a flush has since let them be
// overwritten: read the metapage again.
std::optional<std::string> read_log(Relation index, const Meta& meta, uint64_t start);

// Drops the records before `end`, which a segment now holds.
void truncate_log(Meta& meta, uint64_t end);

}  // namespace braid::bm25
