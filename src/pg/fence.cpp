#include "pg/fence.h"

#include <new>
#include <stdexcept>

extern "C" {
#include "mb/pg_wchar.h"
#include "utils/memutils.h"
}

namespace braid::pg {
namespace {

// Our own error between leaving its handler and raising it. It is static because nothing may allocate
// there: the error may be that memory ran out.
struct PendingError {
    int sqlstate;
    char message[2048];
    char detail[2048];
    char hint[2048];
} pending;

template <size_t Size>
void copy_clipped(char (&to)[Size], const char* from) {
    const int length = pg_mbcliplen(from, static_cast<int>(strnlen(from, Size)), Size - 1);
    std::memcpy(to, from, length);
    to[length] = '\0';
}

void hold(int sqlstate, const char* message, const char* detail = "", const char* hint = "") {
    pending.sqlstate = sqlstate;
    copy_clipped(pending.message, message);
    copy_clipped(pending.detail, detail);
    copy_clipped(pending.hint, hint);
}

}  // namespace

void detail::call_server(FunctionRef<void()> body) {
    MemoryContext caller_context = CurrentMemoryContext;
    ErrorData* volatile error = nullptr;
    PG_TRY();
    {
        // An exception that left PG_TRY would leave the server's handler stack dangling.
        fence(body);
    }
    PG_CATCH();
    {
        // The copy must outlive the contexts that guards delete while unwinding.
        MemoryContextSwitchTo(TopTransactionContext != nullptr ? TopTransactionContext : TopMemoryContext);
        error = CopyErrorData();
        FlushErrorState();
        MemoryContextSwitchTo(caller_context);
    }
    PG_END_TRY();
    if (error != nullptr)
        throw ServerError(error);
}

ErrorData* detail::capture_exception() noexcept {
    try {
        throw;
    } catch (const ServerError& error) {
        return error.data();
    } catch (const Error& error) {
        hold(error.sqlstate(), error.what(), error.detail().c_str(), error.hint().c_str());
    } catch (const std::bad_alloc&) {
        hold(ERRCODE_OUT_OF_MEMORY, "out of memory");
    } catch (const std::length_error&) {
        hold(ERRCODE_OUT_OF_MEMORY, "out of memory");
    } catch (const std::exception& error) {
        hold(ERRCODE_INTERNAL_ERROR, "unexpected exception in pg_braid", error.what());
    } catch (...) {
        hold(ERRCODE_INTERNAL_ERROR, "unexpected exception in pg_braid");
    }
    return nullptr;
}

void detail::raise(ErrorData* error) {
    if (error != nullptr)
        ReThrowError(error);
    ereport(ERROR, errcode(pending.sqlstate), errmsg_internal("%s", pending.message),
            pending.detail[0] != '\0' ? errdetail_internal("%s", pending.detail) : 0,
            pending.hint[0] != '\0' ? errhint("%s", pending.hint) : 0);
    pg_unreachable();
}

Error corruption(Relation index, std::string detail) {
    return Error(kIndexCorrupted, strformat("index \"%s\" is damaged", RelationGetRelationName(index)))
        .with_detail(std::move(detail))
        .with_hint("REINDEX it.");
}

}  // namespace braid::pg
