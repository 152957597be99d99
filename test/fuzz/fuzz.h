// What the libFuzzer targets share. `make fuzz` builds and runs them.
#pragma once

#include <sys/time.h>

#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <span>
#include <string_view>

#include "core/error.h"

namespace braid::fuzz {

inline void require(bool holds, const char* what) {
    if (!holds) {
        std::fprintf(stderr, "Not so: %s\n", what);
        std::abort();
    }
}

// Returns false if `read` refuses its input, which it must do with an error that is meant for users.
template <typename Read>
bool accepts(Read read) {
    try {
        read();
        return true;
    } catch (const Error& error) {
        require(error.sqlstate() != kInternalError, "bad input is not an internal error");
        require(std::string_view(error.what()).size() + error.detail().size() < 300, "an error is short");
        return false;
    }
}

// libFuzzer's own limits go by the clock, so a busy machine would shorten a run, and make up timeouts. These
// go by CPU time: ten seconds for one input, and for the run what `ulimit -t` allows.
inline void limit_cpu_time() {
    static const bool are_handlers_set = [] {
        std::signal(SIGPROF, [](int) { require(false, "an input takes under ten seconds"); });
        std::signal(SIGXCPU, [](int) { std::raise(SIGUSR1); });
        return true;
    }();
    const itimerval timer{{}, {10, 0}};
    require(are_handlers_set && setitimer(ITIMER_PROF, &timer, nullptr) == 0, "the timer is set");
}

// Each target defines this.
void test_one(std::string_view input);

}  // namespace braid::fuzz

// NOLINTNEXTLINE(misc-definitions-in-headers): each target is a program of one source file
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    braid::fuzz::limit_cpu_time();
    braid::fuzz::test_one({reinterpret_cast<const char*>(data), size});
    return 0;
}
