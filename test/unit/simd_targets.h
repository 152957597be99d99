#pragma once

#include <gtest/gtest.h>

#include "core/simd/instruction_set.h"

namespace braid::test {

// Runs `body` once for each instruction set that this machine can run, with kernels dispatched to it.
template <typename Body>
void for_each_simd_target(Body body) {
    using enum simd::InstructionSet;
    for (const simd::InstructionSet target : {baseline, avx2, avx512}) {
        if (target > simd::supported_instruction_set())
            break;
        SCOPED_TRACE(testing::Message() << "instruction set " << static_cast<int>(target));
        simd::limit_instruction_set(target);
        body();
    }
}

}  // namespace braid::test
