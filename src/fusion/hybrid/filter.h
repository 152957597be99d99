#pragma once

#include "fusion/hybrid/statement.h"
#include "fusion/hybrid/table.h"

struct JsonbValue;

namespace braid::fusion {

// hybrid_search's `filter`: an object that maps columns to a value, null, a list, or bounds.
class HybridFilter {
public:
    HybridFilter() = default;
    // Reads the values as the columns' types, under the caller's settings.
    HybridFilter(const HybridTable& table, Datum jsonb);

    bool is_empty() const { return conditions_.empty(); }
    // Writes " AND condition" for each.
    void write(Statement& statement) const;

private:
    struct Condition {
        std::string column;
        // The comparison, if there is one, or else IS NULL, if that is allowed.
        Oid comparison = InvalidOid;
        Value value{};
        bool is_list = false;
        bool allows_null = false;
    };

    void add(const Column& column, const JsonbValue& wanted);
    void add_list(const Column& column, const JsonbValue& list);
    void add_bounds(const Column& column, const JsonbValue& bounds);

    std::vector<Condition> conditions_;
};

}  // namespace braid::fusion
