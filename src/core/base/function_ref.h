#pragma once

#include <type_traits>
#include <utility>

namespace braid {

// A callback parameter that neither allocates nor owns: the callable must outlive it.
template <class Signature>
class FunctionRef;

template <class Result, class... Args>
class FunctionRef<Result(Args...)> {
public:
    template <class Callable, class = std::enable_if_t<!std::is_same_v<std::decay_t<Callable>, FunctionRef>>>
    FunctionRef(Callable&& callable)  // NOLINT(bugprone-forwarding-reference-overload)
        : callable_(const_cast<void*>(static_cast<const void*>(&callable))),
          invoke_([](void* target, Args... args) -> Result {
              return (*static_cast<std::remove_reference_t<Callable>*>(target))(std::forward<Args>(args)...);
          }) {}

    Result operator()(Args... args) const { return invoke_(callable_, std::forward<Args>(args)...); }

private:
    void* callable_;
    Result (*invoke_)(void*, Args...);
};

}  // namespace braid
