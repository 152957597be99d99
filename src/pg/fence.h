// The two fences that keep the server's longjmp and C++ exceptions apart.
#pragma once

#include <exception>
#include <type_traits>

#include "core/base/function_ref.h"
#include "core/error.h"
#include "pg/server.h"

namespace braid::pg {

// An error that the server raised. It must reach a fence: only transaction abort can clean up after it.
class ServerError : public std::exception {
public:
    explicit ServerError(ErrorData* data) : data_(data) {}
    const char* what() const noexcept override { return data_->message; }
    ErrorData* data() const { return data_; }

private:
    ErrorData* data_;
};

namespace detail {

void call_server(FunctionRef<void()> body);
// Records the exception being handled. Raising is a separate step, as a handler must not be left by longjmp.
ErrorData* capture_exception() noexcept;
[[noreturn]] void raise(ErrorData* error);

}  // namespace detail

// Calls into the server, and turns its errors into ServerError: `pg::call(palloc, size)`, or
// `pg::call([&] { ... })` for a body that does not throw and holds no object with a destructor.
template <class Function, class... Args>
auto call(Function&& function, Args... args) {
    using Result = decltype(function(args...));
    if constexpr (std::is_void_v<Result>) {
        detail::call_server([&] { function(args...); });
    } else {
        Result result{};
        detail::call_server([&] { result = function(args...); });
        return result;
    }
}

// Wraps everything that the server calls, and turns exceptions into its errors.
template <class Body>
auto fence(Body&& body) -> decltype(body()) {
    ErrorData* error = nullptr;
    try {
        return body();
    } catch (...) {
        error = detail::capture_exception();
    }
    detail::raise(error);
}

// While an error unwinds, guards leave the server's resources to transaction abort: the server has already
// zeroed its interrupt hold-off count, so releasing a lock would corrupt it.
inline bool unwinding() {
    return std::uncaught_exceptions() > 0;
}

// The error for a damaged index; `detail` names the damage.
Error corruption(Relation index, std::string detail);

// Runs `hook` inside a fence when the library is loaded: `const pg::OnLoad settings(define_settings);`
class OnLoad {
public:
    explicit OnLoad(void (*hook)()) noexcept;
    static void run_all();

private:
    void (*hook_)();
    const OnLoad* next_;
};

}  // namespace braid::pg

// Defines a fenced SQL function: `BRAID_FUNCTION(vector_in) { ... }`. The body sees `fcinfo`.
#define BRAID_FUNCTION(name)                                          \
    static inline Datum name##_body(FunctionCallInfo fcinfo);         \
    extern "C" {                                                      \
    PG_FUNCTION_INFO_V1(name);                                        \
    PGDLLEXPORT Datum name(FunctionCallInfo fcinfo) {                 \
        return braid::pg::fence([&] { return name##_body(fcinfo); }); \
    }                                                                 \
    }                                                                 \
    static inline Datum name##_body([[maybe_unused]] FunctionCallInfo fcinfo)
