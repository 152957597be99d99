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

#include <type_traits>

#include "core/simd/instruction_set.h"

// The build of a kernel for the instruction set in use. Highway's own dispatch needs its shared library,
// which calibrates a timer for 3 ms in every process that loads it.
#define BRAID_DISPATCH(kernel)                                                          \
    ::braid::simd::choose_kernel(&HWY_STATIC_DISPATCH(kernel), HWY_CHOOSE_AVX2(kernel), \
                                 HWY_CHOOSE_AVX3_DL(kernel))

namespace braid::simd {

// A build is null if it was not compiled, as on another architecture.
template <typename Kernel>
Kernel choose_kernel(Kernel baseline, std::type_identity_t<Kernel> avx2,
                     std::type_identity_t<Kernel> avx512) {
    if (instruction_set() == InstructionSet::avx512 && avx512 != nullptr)
        return avx512;
    return instruction_set() >= InstructionSet::avx2 && avx2 != nullptr ? avx2 : baseline;
}

}  // namespace braid::simd
