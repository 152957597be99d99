// Look-ups in the system catalogs. These functions call the server directly.
#pragma once

#include <optional>
#include <string_view>

#include "core/base/function_ref.h"
#include "pg/server.h"

extern "C" {
#include "catalog/pg_amop.h"
#include "utils/syscache.h"
}

namespace braid::pg {

// A copy, in the current memory context. The object must exist.
HeapTuple catalog_tuple(SysCacheIdentifier cache, Oid object);

template <class Form>
const Form& catalog_row(SysCacheIdentifier cache, Oid object) {
    return *reinterpret_cast<const Form*>(GETSTRUCT(catalog_tuple(cache, object)));
}

// The first of the family's operators that passes the test.
std::optional<FormData_pg_amop> find_operator(Oid family, FunctionRef<bool(const FormData_pg_amop&)> test);

// The name of a function that is written in C and is in this schema, or else nothing. Any user may put a
// function of the same name as ours in our schema, but only a superuser one in C.
std::string_view c_function_name(Oid function, Oid schema);

Oid type_named(Oid schema, const char* name);

// A table, partitioned or not, or a materialized view.
bool is_table(Oid relation);

// A name that a user gave as SQL would spell it.
struct GivenName {
    // Empty if none was given, and InvalidOid if it does not exist.
    std::optional<Oid> schema;
    // Null if the text is not such a name.
    const char* name = nullptr;

    static GivenName parse(std::string_view text);
    bool may_be_in(Oid actual) const { return name != nullptr && schema.value_or(actual) == actual; }
};

// Quoted.
const char* qualified_name(Oid schema, const char* name);
const char* relation_name(Oid relation);

}  // namespace braid::pg
