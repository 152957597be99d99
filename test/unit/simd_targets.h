#pragma once

#include "core/simd/targets.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cstdint>

namespace braid::test {

// Runs `body` once for each compiled target that this machine can run, with kernels dispatched to it.
template <typename Body>
void for_each_simd_target(Body body) {
    const int64_t runnable = (hwy::SupportedTargets() & HWY_TARGETS) | HWY_STATIC_TARGET;
    for (int64_t rest = runnable; rest != 0; rest &= rest - 1) {
        const int64_t target = rest & -rest;
        SCOPED_TRACE(hwy::TargetName(target));
        hwy::SetSupportedTargetsForTest(target);
        body();
    }
    hwy::SetSupportedTargetsForTest(0);
}

}  // namespace braid::test
