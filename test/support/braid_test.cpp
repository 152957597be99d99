// The functions of braid_test--1.sql. None holds an object with a destructor, so they need no fence.
#include <sys/resource.h>
#include <sys/time.h>

#include <algorithm>
#include <cmath>
#include <csignal>

#include "core/base/random.h"
#include "pg/server.h"
#include "pg/test_point.h"

extern "C" {
#include "access/relation.h"
#include "access/xlog.h"
#include "lib/stringinfo.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/inval.h"

PG_MODULE_MAGIC;
}

#define TEST_FUNCTION(name)                          \
    extern "C" {                                     \
    PG_FUNCTION_INFO_V1(name);                       \
    PGDLLEXPORT Datum name(FunctionCallInfo fcinfo); \
    }                                                \
    Datum name([[maybe_unused]] FunctionCallInfo fcinfo)

namespace {

struct {
    NameData point;
    NameData action;
    int64 skip;
    int64 passes;
} armed;

bool is_action(const char* name) {
    return std::strcmp(NameStr(armed.action), name) == 0;
}

void pass(const char* point) {
    // Nobody could get past a backend that waits with a buffer locked.
    if (std::strcmp(point, NameStr(armed.point)) != 0 || (is_action("pause") && InterruptHoldoffCount > 0))
        return;
    if (armed.passes++ != armed.skip)
        return;
    if (is_action("pause")) {
        DirectFunctionCall1(pg_advisory_lock_shared_int8, Int64GetDatum(0));
        DirectFunctionCall1(pg_advisory_unlock_shared_int8, Int64GetDatum(0));
    } else if (is_action("crash")) {
        XLogFlush(XactLastRecEnd);
        raise(SIGKILL);
    } else {
        ereport(ERROR, errcode(MAKE_SQLSTATE('B', 'T', '0', '0', '1')), errmsg("failed at \"%s\"", point));
    }
}

void set_hook(braid::pg::TestHook hook) {
    *reinterpret_cast<braid::pg::TestHook*>(find_rendezvous_variable(braid::pg::kTestHookName)) = hook;
}

template <class Use>
void use_page(FunctionCallInfo fcinfo, Use use) {
    Relation index = relation_open(PG_GETARG_OID(0), AccessShareLock);
    const Buffer buffer = ReadBuffer(index, static_cast<BlockNumber>(PG_GETARG_INT64(1)));
    LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
    use(buffer);
    UnlockReleaseBuffer(buffer);
    relation_close(index, AccessShareLock);
}

// Each tick raises the flag that a cancel would. While it stays up, the backend has not looked at it.
constexpr int kTickMicroseconds = 10'000;
volatile sig_atomic_t deaf_ticks = 0;
volatile sig_atomic_t most_deaf_ticks = 0;

void tick(int) {
    deaf_ticks = InterruptPending ? deaf_ticks + 1 : 0;
    if (deaf_ticks > most_deaf_ticks)
        most_deaf_ticks = deaf_ticks;
    InterruptPending = true;
}

}  // namespace

TEST_FUNCTION(arm) {
    armed = {{}, {}, PG_GETARG_INT64(2), 0};
    namestrcpy(&armed.point, text_to_cstring(PG_GETARG_TEXT_PP(0)));
    namestrcpy(&armed.action, text_to_cstring(PG_GETARG_TEXT_PP(1)));
    if (!is_action("pause") && !is_action("fail") && !is_action("crash"))
        elog(ERROR, "unknown action \"%s\"", NameStr(armed.action));
    set_hook(pass);
    PG_RETURN_VOID();
}

TEST_FUNCTION(disarm) {
    set_hook(nullptr);
    PG_RETURN_INT64(armed.passes);
}

TEST_FUNCTION(write_page) {
    const size_t start = PG_GETARG_INT32(2);
    const bytea* bytes = PG_GETARG_BYTEA_PP(3);
    if (start > BLCKSZ || VARSIZE_ANY_EXHDR(bytes) > BLCKSZ - start)
        elog(ERROR, "the bytes run past the page");
    use_page(fcinfo, [&](Buffer buffer) {
        std::memcpy(BufferGetPage(buffer) + start, VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes));
        MarkBufferDirty(buffer);
    });
    CacheInvalidateRelcacheByRelid(PG_GETARG_OID(0));
    PG_RETURN_VOID();
}

TEST_FUNCTION(read_page) {
    text* bytes = nullptr;
    use_page(fcinfo, [&](Buffer buffer) { bytes = cstring_to_text_with_len(BufferGetPage(buffer), BLCKSZ); });
    PG_RETURN_BYTEA_P(bytes);
}

TEST_FUNCTION(limit_memory) {
    rlimit limit{};
    getrlimit(RLIMIT_DATA, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (!PG_ARGISNULL(0)) {
        FILE* status = std::fopen("/proc/self/status", "r");
        unsigned long kilobytes = 0;
        for (char line[256]; kilobytes == 0 && std::fgets(line, sizeof line, status) != nullptr;)
            std::sscanf(line, "VmData: %lu", &kilobytes);
        std::fclose(status);
        limit.rlim_cur = kilobytes * 1024 + PG_GETARG_INT64(0);
    }
    if (setrlimit(RLIMIT_DATA, &limit) != 0)
        elog(ERROR, "could not limit memory: %m");
    PG_RETURN_VOID();
}

TEST_FUNCTION(longest_deafness) {
    const itimerval timer{{0, kTickMicroseconds}, {0, kTickMicroseconds}};
    pqsignal(SIGPROF, tick);
    setitimer(ITIMER_PROF, &timer, nullptr);
    const int ticks = most_deaf_ticks;
    most_deaf_ticks = 0;
    PG_RETURN_FLOAT8((ticks + 1) * kTickMicroseconds / 1e6);
}

TEST_FUNCTION(make_vector) {
    struct Vector {
        int32 header;
        int16 dimensions;
        int16 unused;
    };
    const int dimensions = std::clamp(PG_GETARG_INT32(1), 1, 16000);
    const size_t size = sizeof(Vector) + dimensions * sizeof(float);
    auto* vector = static_cast<Vector*>(palloc0(size));
    SET_VARSIZE(vector, size);
    vector->dimensions = static_cast<int16>(dimensions);
    braid::Random centre(PG_GETARG_UINT32(0) % 20);
    braid::Random offset(uint64_t{PG_GETARG_UINT32(0)} + 20);
    std::generate_n(reinterpret_cast<float*>(vector + 1), dimensions,
                    [&] { return centre.fraction() + offset.fraction() - 1; });
    PG_RETURN_POINTER(vector);
}

TEST_FUNCTION(make_text) {
    braid::Random random(PG_GETARG_UINT32(0));
    StringInfoData words;
    initStringInfo(&words);
    for (int word = 0; word < PG_GETARG_INT32(1); ++word) {
        CHECK_FOR_INTERRUPTS();
        // Consonants alone make no stop word, and have no stem.
        for (auto rank = static_cast<int>(std::pow(3000.0, random.fraction())); rank > 0; rank /= 10)
            appendStringInfoChar(&words, "bcfghjklpq"[rank % 10]);
        appendStringInfoChar(&words, ' ');
    }
    PG_RETURN_TEXT_P(cstring_to_text_with_len(words.data, std::max(words.len - 1, 0)));
}
