// Talks to the servers behind postgres_fdw partitions. postgres_fdw calls no remote functions, so this goes
// through dblink, with the same foreign servers and user mappings.
#pragma once

#include <span>

#include "fusion/hybrid/statement.h"

namespace braid::fusion {

class Dblink {
public:
    // Finds the extension. There must be an SpiConnection, and PortableText.
    Dblink();

private:
    friend class ShardSession;

    FmgrInfo connections_, connect_, disconnect_, send_, receive_, is_busy_, error_message_;
    // A connection is open to whoever can call dblink in this session, so it outlasts a call only if that
    // gives nobody another role's.
    bool keeps_connections_;
};

// A read-only transaction on a shard, with one snapshot. Sessions of different lanes work at the same time.
class ShardSession {
public:
    ShardSession(Dblink& dblink, Oid server, int lane);
    ShardSession(const ShardSession&) = delete;
    ShardSession& operator=(const ShardSession&) = delete;
    ~ShardSession();

    // Statements wait for send(), which does not wait for the shard. Each has a receive(), in their order,
    // before the next send().
    void add(const Statement& statement);
    void send();
    Rows receive(std::span<const Oid> types);

    // Ends the transaction. Without this, the connection is closed.
    void send_commit();
    void await_commit();

private:
    bool is_listed();
    bool is_sound();
    void connect();
    void skip_result();
    // dblink gives the end of the results as one with no rows, and a lost connection as an error.
    Rows read_result(std::span<const Oid> types);
    Datum call(FmgrInfo& function, Datum second = 0);

    Dblink& dblink_;
    const char* server_name_;
    std::string context_;
    Datum name_;
    std::string unsent_;
    // Results yet to be read: of commands, and then of queries.
    int commands_due_ = 0;
    int queries_due_ = 0;
    bool must_close_ = true;
};

// While it lasts, values and names are written as any server reads them.
class PortableText {
public:
    explicit PortableText(bool is_needed);
    PortableText(const PortableText&) = delete;
    PortableText& operator=(const PortableText&) = delete;
    ~PortableText();

private:
    int level_ = 0;
};

}  // namespace braid::fusion
