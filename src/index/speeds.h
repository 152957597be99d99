// Rough times that the planner and the searches both go by, with everything in shared buffers.
#pragma once

namespace braid::index {

// To lock a page and start to read it.
inline constexpr double kPageNanoseconds = 100;

// To test a page of the rows that have no vector.
inline constexpr double kNullPageNanoseconds = 1000;

// In the filter tree: to test a row against the keys, and against a set of rows.
inline constexpr double kTreeTestNanoseconds = 1.5;
inline constexpr double kTreeLookupNanoseconds = 6;

// To rank a listed row: by its code in the index, or by its vector in the table.
inline constexpr double kPlacedRowNanoseconds = 70;
inline constexpr double kTableRowNanoseconds = 700;

}  // namespace braid::index
