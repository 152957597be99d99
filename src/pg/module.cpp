// What happens when the server loads the library.
#include "pg/fence.h"

namespace braid::pg {
namespace {

const OnLoad* load_hooks = nullptr;

void process_interrupts() {
    if (INTERRUPTS_PENDING_CONDITION())
        call(ProcessInterrupts);
}

}  // namespace

OnLoad::OnLoad(void (*hook)()) noexcept : hook_(hook), next_(load_hooks) {
    load_hooks = this;
}

void OnLoad::run_all() {
    set_interrupt_check(process_interrupts);
    for (const OnLoad* entry = load_hooks; entry != nullptr; entry = entry->next_)
        entry->hook_();
}

}  // namespace braid::pg

extern "C" {
PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init() {
    braid::pg::fence(braid::pg::OnLoad::run_all);
}
}
