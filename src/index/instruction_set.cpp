// The setting that keeps the kernels to an older instruction set.
#include "core/simd/instruction_set.h"

#include "pg/fence.h"

extern "C" {
#include "utils/guc.h"
}

namespace braid::index {
namespace {

using enum simd::InstructionSet;

// In the enum's order.
constexpr config_enum_entry kNames[] = {{"baseline", static_cast<int>(baseline), false},
                                        {"avx2", static_cast<int>(avx2), false},
                                        {"avx512", static_cast<int>(avx512), false},
                                        {nullptr, 0, false}};

int limit = static_cast<int>(avx512);

// Every build of a kernel reads and writes the same layouts, so the change is safe at any moment.
void apply(int value, void* /*extra*/) {
    simd::limit_instruction_set(static_cast<simd::InstructionSet>(value));
}

const char* show_in_use() {
    return kNames[static_cast<int>(simd::instruction_set())].name;
}

const pg::OnLoad define_setting([] {
    pg::call([] {
        DefineCustomEnumVariable("pg_braid.instruction_set", "Sets the newest instruction set to use.",
                                 "SHOW gives the one in use, which is older if the processor lacks this one.",
                                 &limit, limit, kNames, PGC_SUSET, 0, nullptr, apply, show_in_use);
    });
});

}  // namespace
}  // namespace braid::index
