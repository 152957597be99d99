// Vectors from their text and binary forms. Whatever these accept obeys core/vector/rules.h.
#pragma once

#include <cstdint>
#include <span>

#include "core/base/function_ref.h"
#include "core/vector/half.h"
#include "core/vector/sparse.h"

namespace braid {

// A reader asks for room once, when it knows the size and has checked it.
template <Element T>
using AllocateDense = FunctionRef<T*(int dimensions)>;
using AllocateSparse = FunctionRef<SparseBuffer(int dimensions, int count)>;

// Reads [1,2,3]; or [1 2 3], as NumPy prints; or {1,2,3} or {"1","2","3"}, as drivers send lists.
template <Element T>
void read_dense_text(const char* text, AllocateDense<T> allocate);

// Reads {1:0.5,3:2}/5. Indices count from 1, in any order.
void read_sparse_text(const char* text, AllocateSparse allocate);

// The binary forms are big-endian. Their readers return the number of bytes that they took.

// int16 dimensions, int16 zero, the elements.
template <Element T>
size_t read_dense_binary(std::span<const uint8_t> bytes, AllocateDense<T> allocate);

// int32 dimensions, int32 count, int32 zero, the int32 indices from 0 and ascending, the float values.
size_t read_sparse_binary(std::span<const uint8_t> bytes, AllocateSparse allocate);

}  // namespace braid
