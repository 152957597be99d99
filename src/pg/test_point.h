// Places at which a test can pause, fail or crash a backend.
#pragma once

namespace braid::pg {

// Only a library can set the hook, through this rendezvous variable. test/support has the one that does.
inline constexpr const char* kTestHookName = "pg_braid test hook";
using TestHook = void (*)(const char* point);

namespace detail {

extern const TestHook* test_hook;
void call_test_hook(const char* point);

}  // namespace detail

inline void test_point(const char* name) {
    if (*detail::test_hook != nullptr) [[unlikely]]
        detail::call_test_hook(name);
}

}  // namespace braid::pg
