// An immutable byte string of any length, in a chain of pages.
#pragma once

#include <span>
#include <vector>

#include "pg/wal.h"

namespace braid::pg {

// Returns the first block. The pages leak if the caller crashes before it links them.
BlockNumber write_blob(Relation index, Relation heap, PageType type, uint32_t generation,
                       std::span<const std::byte> bytes, Logging logging);

// Appends the chain's blocks to `blocks`, if given.
std::vector<std::byte> read_blob(Relation index, BlockNumber first, PageType type, uint32_t generation,
                                 std::vector<BlockNumber>* blocks = nullptr);

}  // namespace braid::pg
