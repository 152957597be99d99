// Which build of the kernels runs.
#pragma once

#include <cstdint>

namespace braid::simd {

// Each needs those before it. The baseline is portable C++ on x86-64, and NEON on AArch64.
enum class InstructionSet : uint8_t { baseline, avx2, avx512 };

// The best that this processor can run.
InstructionSet supported_instruction_set() noexcept;

namespace detail {
extern InstructionSet instruction_set_in_use;
}

inline InstructionSet instruction_set() {
    return detail::instruction_set_in_use;
}

// Uses the best that the processor can run, up to `most`.
void limit_instruction_set(InstructionSet most);

}  // namespace braid::simd
