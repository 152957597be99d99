#include "fusion/hybrid/shard.h"

#include <algorithm>
#include <array>
#include <functional>

#include "pg/array.h"
#include "pg/list.h"
#include "types/text/datum.h"

extern "C" {
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "foreign/foreign.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/syscache.h"
#include "utils/tuplestore.h"
}

namespace braid::fusion {
namespace {

struct Setting {
    const char* name;
    const char* value;
};

// For both ends of a connection. A path that left pg_temp out would have it searched first.
constexpr std::array kPortableSettings = {Setting{"search_path", "pg_catalog, pg_temp"},
                                          Setting{"datestyle", "ISO"}, Setting{"intervalstyle", "postgres"},
                                          Setting{"extra_float_digits", "3"}};

constexpr Oid kStatusColumn[] = {TEXTOID};

// It is called with no check of the caller's right to: dblink checks the right to use the foreign server.
void find_function(Oid schema, const char* name, int text_arguments, FmgrInfo& function) {
    pg::call([&] {
        const Oid arguments[] = {TEXTOID, TEXTOID};
        HeapTuple row = SearchSysCache3(PROCNAMEARGSNSP, CStringGetDatum(name),
                                        PointerGetDatum(buildoidvector(arguments, text_arguments)),
                                        ObjectIdGetDatum(schema));
        if (row == nullptr)
            elog(ERROR, "dblink has no function %s", name);
        fmgr_info(reinterpret_cast<Form_pg_proc>(GETSTRUCT(row))->oid, &function);
        ReleaseSysCache(row);
    });
}

}  // namespace

Dblink::Dblink() {
    Statement lookup;
    lookup << R"(
        SELECT extnamespace, has_schema_privilege('public', extnamespace, 'USAGE')
               OR CURRENT_USER <> SESSION_USER AND EXISTS (
                   SELECT FROM pg_roles login, pg_roles other
                   WHERE login.rolname = SESSION_USER AND NOT login.rolsuper
                     AND pg_has_role(login.oid, other.oid, 'MEMBER')
                     AND has_schema_privilege(other.oid, extnamespace, 'USAGE'))
        FROM pg_extension WHERE extname = 'dblink')";
    const Rows found = lookup.run(std::array<Oid, 2>{OIDOID, BOOLOID});
    if (found.size() == 0)
        throw Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, "searching shards needs the dblink extension")
            .with_hint("Run CREATE SCHEMA dblink; CREATE EXTENSION dblink SCHEMA dblink.");
    const Oid schema = DatumGetObjectId(found[0][0].value);
    keeps_connections_ = !DatumGetBool(found[0][1].value);
    find_function(schema, "dblink_get_connections", 0, connections_);
    find_function(schema, "dblink_connect", 2, connect_);
    find_function(schema, "dblink_disconnect", 1, disconnect_);
    find_function(schema, "dblink_send_query", 2, send_);
    find_function(schema, "dblink_get_result", 1, receive_);
    find_function(schema, "dblink_is_busy", 1, is_busy_);
    find_function(schema, "dblink_error_message", 1, error_message_);
}

ShardSession::ShardSession(Dblink& dblink, Oid server_id, int lane) : dblink_(dblink) {
    const ForeignServer* server = pg::call(GetForeignServer, server_id);
    server_name_ = server->servername;
    context_ = strformat("searching shard \"%s\"", server_name_);
    // A change of the server's or the mapping's options makes a new name, and so a new connection.
    const size_t options = std::hash<std::string_view>{}(pg::call([&] {
        return nodeToString(list_make2(server->options, GetUserMapping(GetUserId(), server_id)->options));
    }));
    name_ = Value::of_text(strformat("pg_braid %u %u %d %04zx", server_id, GetUserId(), lane, options >> 40))
                .datum;
    connect();
    unsent_ += "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;";
    ++commands_due_;
}

// After an error the connection may have results due, and its transaction would hold back the shard's VACUUM.
ShardSession::~ShardSession() {
    try {
        if (must_close_)
            call(dblink_.disconnect_);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): closing fails only if it is closed
    }
}

void ShardSession::connect() {
    if (is_listed()) {
        if (dblink_.keeps_connections_ && is_sound())
            return;
        call(dblink_.disconnect_);
    }
    call(dblink_.connect_, Value::of_text(server_name_).datum);
    for (const Setting& setting : kPortableSettings) {
        unsent_ += strformat("SET %s = %s;", setting.name, setting.value);
        ++commands_due_;
    }
}

bool ShardSession::is_listed() {
    const Datum names = pg::call([&] {
        LOCAL_FCINFO(arguments, 0);
        InitFunctionCallInfoData(*arguments, &dblink_.connections_, 0, InvalidOid, nullptr, nullptr);
        const Datum listed = FunctionCallInvoke(arguments);
        return arguments->isnull ? 0 : listed;
    });
    return names != 0 && std::ranges::count(pg::array_elements(names), types::bytes_of_datum(name_),
                                            types::bytes_of_datum) > 0;
}

// Asking whether it is busy reads what a shard that has since stopped left: a last message, then the end.
bool ShardSession::is_sound() {
    call(dblink_.is_busy_);
    call(dblink_.is_busy_);
    return types::bytes_of_datum(call(dblink_.error_message_)) == "OK";
}

void ShardSession::add(const Statement& statement) {
    unsent_ += statement.text() + ";";
    ++queries_due_;
}

void ShardSession::send() {
    if (unsent_.empty())
        return;
    if (DatumGetInt32(call(dblink_.send_, Value::of_text(unsent_).datum)) != 1)
        throw Error(ERRCODE_CONNECTION_FAILURE,
                    strformat("could not send a query to shard \"%s\"", server_name_));
    unsent_.clear();
}

Rows ShardSession::receive(std::span<const Oid> types) {
    for (; commands_due_ > 0; --commands_due_)
        skip_result();
    Rows rows = read_result(types);
    // The connection is free only once the end of the results has been read.
    if (--queries_due_ == 0)
        skip_result();
    return rows;
}

void ShardSession::send_commit() {
    unsent_ += "COMMIT";
    ++commands_due_;
    send();
}

void ShardSession::await_commit() {
    for (; commands_due_ >= 0; --commands_due_)
        skip_result();
    must_close_ = !dblink_.keeps_connections_;
}

void ShardSession::skip_result() {
    read_result(kStatusColumn);
}

Rows ShardSession::read_result(std::span<const Oid> types) {
    Rows rows(types.size());
    ReturnSetInfo result{};  // NOLINT(bugprone-invalid-enum-default-initialization): dblink sets the mode
    result.expectedDesc = columns_of(types);
    call_in_context(context_, [&] {
        result.type = T_ReturnSetInfo;
        result.econtext = CreateStandaloneExprContext();
        result.allowedModes = SFRM_Materialize;
        LOCAL_FCINFO(arguments, 1);
        InitFunctionCallInfoData(*arguments, &dblink_.receive_, 1, InvalidOid, nullptr, pg::as_node(&result));
        arguments->args[0] = {name_, false};
        FunctionCallInvoke(arguments);
        if (result.setResult == nullptr)
            return;
        TupleTableSlot* slot = MakeSingleTupleTableSlot(result.setDesc, &TTSOpsMinimalTuple);
        while (tuplestore_gettupleslot(result.setResult, true, false, slot))
            rows.add(ExecCopySlotHeapTuple(slot), result.setDesc);
        ExecDropSingleTupleTableSlot(slot);
        tuplestore_end(result.setResult);
    });
    return rows;
}

Datum ShardSession::call(FmgrInfo& function, Datum second) {
    Datum result = 0;
    call_in_context(context_, [&] {
        result = second != 0 ? FunctionCall2(&function, name_, second) : FunctionCall1(&function, name_);
    });
    return result;
}

PortableText::PortableText(bool is_needed) {
    if (!is_needed)
        return;
    level_ = NewGUCNestLevel();
    for (const Setting& setting : kPortableSettings)
        pg::call(set_config_option, setting.name, setting.value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE,
                 true, 0, false);
}

PortableText::~PortableText() {
    if (level_ > 0 && !pg::unwinding())
        AtEOXact_GUC(true, level_);
}

}  // namespace braid::fusion
