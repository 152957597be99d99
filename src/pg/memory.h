// Memory contexts as C++ objects.
#pragma once

#include <memory>
#include <utility>

#include "pg/fence.h"

extern "C" {
#include "utils/memutils.h"
}

namespace braid::pg {

// Makes a context current until the end of the scope.
class InContext {
public:
    explicit InContext(MemoryContext context) : previous_(MemoryContextSwitchTo(context)) {}
    InContext(const InContext&) = delete;
    InContext& operator=(const InContext&) = delete;
    ~InContext() { MemoryContextSwitchTo(previous_); }

private:
    MemoryContext previous_;
};

// It calls the server directly. `name` must be a literal.
inline MemoryContext new_context(MemoryContext parent, const char* name) {
    return AllocSetContextCreateInternal(parent, name, ALLOCSET_DEFAULT_SIZES);
}

// A child of the current context, for what the server allocates while we work on one row.
// Only for objects on the stack: the server deletes a context's children before it runs its callbacks.
class ScratchContext {
public:
    ScratchContext() : context_(call(new_context, CurrentMemoryContext, "pg_braid scratch")) {}
    ScratchContext(const ScratchContext&) = delete;
    ScratchContext& operator=(const ScratchContext&) = delete;
    ~ScratchContext() {
        if (!unwinding())
            MemoryContextDelete(context_);
    }

    MemoryContext get() const { return context_; }
    void reset() { MemoryContextReset(context_); }

private:
    MemoryContext context_;
};

// Makes an object that is destroyed with `context`, so that it needs no end-of-scan call, which a failed
// query never makes. Its destructor may free memory, and must not call the server.
template <class T, class... Args>
T& make_in_context(MemoryContext context, Args&&... args) {
    auto object = std::make_unique<T>(std::forward<Args>(args)...);
    auto* callback =
        static_cast<MemoryContextCallback*>(call(MemoryContextAlloc, context, sizeof(MemoryContextCallback)));
    callback->func = [](void* owned) { delete static_cast<T*>(owned); };
    callback->arg = object.release();
    MemoryContextRegisterResetCallback(context, callback);
    return *static_cast<T*>(callback->arg);
}

}  // namespace braid::pg
