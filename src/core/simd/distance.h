// Exact distances between two vectors of equal size.
//
// Sums are taken in float, and again in double if float overflowed or underflowed, so any finite elements
// give a finite result that is right to float's precision. Swapping the arguments changes no bit of it.
#pragma once

#include <cstdint>

#include "core/base/unaligned_span.h"
#include "core/vector/half.h"
#include "core/vector/sparse.h"

namespace braid::simd {

double squared_l2(UnalignedSpan<float> a, UnalignedSpan<float> b);
double squared_l2(UnalignedSpan<Half> a, UnalignedSpan<Half> b);
double squared_l2(const SparseView& a, const SparseView& b);

double inner_product(UnalignedSpan<float> a, UnalignedSpan<float> b);
double inner_product(UnalignedSpan<Half> a, UnalignedSpan<Half> b);
double inner_product(const SparseView& a, const SparseView& b);

// From 0 to 2; NaN if either vector is zero.
double cosine_distance(UnalignedSpan<float> a, UnalignedSpan<float> b);
double cosine_distance(UnalignedSpan<Half> a, UnalignedSpan<Half> b);
double cosine_distance(const SparseView& a, const SparseView& b);

// The same, from the inner product and the two squared norms.
double cosine_distance(double product, double squared_norm_a, double squared_norm_b);

double l1_distance(UnalignedSpan<float> a, UnalignedSpan<float> b);
double l1_distance(UnalignedSpan<Half> a, UnalignedSpan<Half> b);
double l1_distance(const SparseView& a, const SparseView& b);

// Right to double's precision.
double squared_norm(UnalignedSpan<float> a);
double squared_norm(UnalignedSpan<Half> a);

// Bit strings, packed in bytes.
uint64_t hamming_distance(UnalignedSpan<uint8_t> a, UnalignedSpan<uint8_t> b);

// 1 if the strings share no set bit, even when both are all zeros.
double jaccard_distance(UnalignedSpan<uint8_t> a, UnalignedSpan<uint8_t> b);

}  // namespace braid::simd
