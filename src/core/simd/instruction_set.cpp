#include "core/simd/instruction_set.h"

#include <algorithm>

namespace braid::simd {

InstructionSet detail::instruction_set_in_use = supported_instruction_set();

// The features are those that Highway lets the compiler use for HWY_AVX2 and HWY_AVX3_DL, less the ciphers.
InstructionSet supported_instruction_set() noexcept {
#ifdef __x86_64__
    __builtin_cpu_init();
    const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                          __builtin_cpu_supports("f16c") && __builtin_cpu_supports("bmi") &&
                          __builtin_cpu_supports("bmi2");
    if (!has_avx2)
        return InstructionSet::baseline;
    const bool has_avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq") &&
                            __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vnni") &&
                            __builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512vbmi2") &&
                            __builtin_cpu_supports("avx512bitalg") &&
                            __builtin_cpu_supports("avx512vpopcntdq");
    return has_avx512 ? InstructionSet::avx512 : InstructionSet::avx2;
#else
    return InstructionSet::baseline;
#endif
}

void limit_instruction_set(InstructionSet most) {
    detail::instruction_set_in_use = std::min(most, supported_instruction_set());
}

}  // namespace braid::simd
