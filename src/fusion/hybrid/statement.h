// The SQL that hybrid_search runs, here or on a shard.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pg/fence.h"

struct ParamListInfoData;

namespace braid::fusion {

struct Value {
    Oid type;
    Datum datum;

    static Value of_text(std::string_view text);
    bool operator==(const Value&) const = default;
};

// A statement's result, in the current memory context.
class Rows {
public:
    explicit Rows(size_t width = 1) : width_(width) {}

    size_t size() const { return cells_.size() / width_; }
    const NullableDatum* operator[](size_t row) const { return &cells_[row * width_]; }
    // The tuple must outlive the rows.
    void add(HeapTuple tuple, TupleDesc columns);

private:
    size_t width_;
    std::vector<NullableDatum> cells_;
};

TupleDesc columns_of(std::span<const Oid> types);

// Values never become SQL: they are parameters here, and quoted literals for a shard.
class Statement {
public:
    // Where it is to run. Here, a generic plan is the same for all values; else the server may plan for them.
    enum class Kind { generic, planned_for_values, remote };

    explicit Statement(Kind kind = Kind::generic) : kind_(kind) {}

    Statement& operator<<(std::string_view sql);
    Statement& operator<<(const Value& value);
    const std::string& text() const { return text_; }

    // Runs it here, with the caller's rights and snapshot, from a plan that the backend keeps. Its columns
    // must be of these types, and there must be an SpiConnection.
    Rows run(std::span<const Oid> columns) const;
    // The tables that a plan for these values reads, and so not the partitions that it prunes.
    List* tables_read() const;
    ParamListInfoData* parameters() const;

private:
    std::vector<Oid> types() const;

    Kind kind_;
    std::string text_;
    std::vector<Value> parameters_;
};

// While it lasts, the current memory context is one that ends with it.
class SpiConnection {
public:
    SpiConnection();
    SpiConnection(const SpiConnection&) = delete;
    SpiConnection& operator=(const SpiConnection&) = delete;
    ~SpiConnection();
};

// As pg::call, but an error gets this line of context.
void call_in_context(const std::string& context, FunctionRef<void()> body);

// Names, quoted and with their schemas.
std::string quoted(const char* name);
std::string qualified(Oid schema, const char* name);
std::string type_name(Oid type);
std::string operator_name(Oid operator_id);

}  // namespace braid::fusion
