#include "pg/test_point.h"

#include "pg/fence.h"

namespace braid::pg {
namespace {

const OnLoad find_hook([] {
    detail::test_hook = reinterpret_cast<TestHook*>(call(find_rendezvous_variable, kTestHookName));
});

}  // namespace

const TestHook* detail::test_hook = nullptr;

void detail::call_test_hook(const char* point) {
    call(*test_hook, point);
}

}  // namespace braid::pg
