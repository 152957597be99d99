// The instruction sets that every kernel is compiled for. Include this before any Highway header.
//
// The list is short because each entry compiles each kernel once more:
//   x86-64   portable C++, AVX2, and AVX-512 with VNNI (Ice Lake, Zen 4 and later)
//   AArch64  NEON
// Every target has vectors of at least 16 bytes, with a size known at compile time.
#pragma once

#ifdef HIGHWAY_HWY_DETECT_TARGETS_H_
#error "core/simd/targets.h must come before Highway's headers"
#endif

#define HWY_WANT_AVX3_DL
#define HWY_DISABLED_TARGETS \
    (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)

// Before GCC 12.3, Highway falls back to one-lane vectors, which cannot shuffle bytes. The compiler bug
// that it avoids (GCC 106322) is in MulHigh, so kernels must not use that operation.
#define HWY_BROKEN_EMU128 0

#include <hwy/detect_targets.h>
