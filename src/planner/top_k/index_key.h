// Conditions that one of our indexes can test. These functions call the server directly.
#pragma once

#include <optional>

#include "pg/server.h"

extern "C" {
#include "access/skey.h"
#include "nodes/pathnodes.h"
}

namespace braid::planner {

// A scan key but for its argument's value, in a form that a plan can hold.
struct KeyShape {
    int flags;
    AttrNumber column;
    StrategyNumber strategy;
    Oid argument_type;
    Oid collation;
    Oid function;

    static KeyShape of(const IndexOptInfo& index, int column, Oid key_operator, Oid collation, int flags);
    void initialize(ScanKeyData& key) const;
};

struct IndexKey {
    KeyShape shape;
    Expr* argument;
};

std::optional<IndexKey> match_index_key(IndexOptInfo* index, RestrictInfo* condition);

}  // namespace braid::planner
