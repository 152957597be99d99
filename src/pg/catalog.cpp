#include "pg/catalog.h"

extern "C" {
#include "catalog/namespace.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"
}

namespace braid::pg {

HeapTuple catalog_tuple(SysCacheIdentifier cache, Oid object) {
    HeapTuple row = SearchSysCacheCopy1(cache, ObjectIdGetDatum(object));
    if (row == nullptr)
        elog(ERROR, "cache lookup failed for object %u", object);
    return row;
}

std::optional<FormData_pg_amop> find_operator(Oid family, FunctionRef<bool(const FormData_pg_amop&)> test) {
    CatCList* members = SearchSysCacheList1(AMOPSTRATEGY, ObjectIdGetDatum(family));
    std::optional<FormData_pg_amop> found;
    for (int i = 0; i < members->n_members && !found; ++i)
        if (const auto& member = *reinterpret_cast<Form_pg_amop>(GETSTRUCT(&members->members[i]->tuple));
            test(member))
            found = member;
    ReleaseSysCacheList(members);
    return found;
}

std::string_view c_function_name(Oid function, Oid schema) {
    const auto& row = catalog_row<FormData_pg_proc>(PROCOID, function);
    return row.pronamespace == schema && row.prolang == ClanguageId ? NameStr(row.proname) : "";
}

Oid type_named(Oid schema, const char* name) {
    return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum(name), ObjectIdGetDatum(schema));
}

bool is_table(Oid relation) {
    const char kind = get_rel_relkind(relation);
    return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE || kind == RELKIND_MATVIEW;
}

GivenName GivenName::parse(std::string_view text) {
    List* parts = NIL;
    if (!SplitIdentifierString(pnstrdup(text.data(), text.size()), '.', &parts) || parts == NIL ||
        list_length(parts) > 2)
        return {};
    GivenName given{std::nullopt, static_cast<char*>(llast(parts))};
    if (list_length(parts) == 2)
        given.schema = get_namespace_oid(static_cast<char*>(linitial(parts)), true);
    return given;
}

const char* qualified_name(Oid schema, const char* name) {
    return quote_qualified_identifier(get_namespace_name(schema), name);
}

const char* relation_name(Oid relation) {
    const auto& row = catalog_row<FormData_pg_class>(RELOID, relation);
    return qualified_name(row.relnamespace, NameStr(row.relname));
}

}  // namespace braid::pg
