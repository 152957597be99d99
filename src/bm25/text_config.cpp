#include "bm25/text_config.h"

#include <array>

#include "pg/page.h"
#include "types/text/analysis.h"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_ts_config.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace braid::bm25 {
namespace {

// A partition's index gets its options from a table that may be in another schema.
Oid find_for(Relation index, const std::string& name) {
    std::vector<Oid> schemas{RelationGetNamespace(index)};
    if (const Oid table = index->rd_index->indrelid; pg::call(get_rel_relispartition, table)) {
        List* ancestors = pg::call(get_partition_ancestors, table);
        for (int i = 0; i < list_length(ancestors); ++i)
            schemas.push_back(pg::call(get_rel_namespace, list_nth_oid(ancestors, i)));
    }
    return types::find_text_config(name, schemas);
}

Oid depended_on(Relation index) {
    return pg::call([&] {
        std::array<ScanKeyData, 2> keys{};
        ScanKeyInit(keys.data(), Anum_pg_depend_classid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(RelationRelationId));
        ScanKeyInit(&keys[1], Anum_pg_depend_objid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(RelationGetRelid(index)));
        Relation catalog = table_open(DependRelationId, AccessShareLock);
        SysScanDesc scan =
            systable_beginscan(catalog, DependDependerIndexId, true, nullptr, keys.size(), keys.data());
        Oid config = InvalidOid;
        while (HeapTuple row = systable_getnext(scan)) {
            const auto& dependency = *reinterpret_cast<Form_pg_depend>(GETSTRUCT(row));
            if (dependency.refclassid == TSConfigRelationId)
                config = dependency.refobjid;
        }
        systable_endscan(scan);
        table_close(catalog, AccessShareLock);
        return config;
    });
}

}  // namespace

std::string resolve_text_config(Relation index, const std::string& name) {
    const Oid named = find_for(index, name);
    return types::qualified_text_config(OidIsValid(named) ? named : depended_on(index), name);
}

// The dependency alone cannot decide: REINDEX CONCURRENTLY hands the old index's to the new one.
std::string built_text_config(Relation index, const std::string& name, const std::string& version) {
    const std::array candidates{find_for(index, name), depended_on(index)};
    if (!OidIsValid(candidates[0]) && !OidIsValid(candidates[1]))
        throw pg::corruption(index, "The text search configuration that it was built with does not exist.");
    for (const Oid config : candidates) {
        if (!OidIsValid(config))
            continue;
        types::Analysis analysis;
        analysis.text_config = types::qualified_text_config(config, name);
        if (analysis.version() == version)
            return analysis.text_config;
    }
    return resolve_text_config(index, name);
}

uint64_t text_config_changes() {
    static uint64_t changes = 0;
    if (changes == 0) {
        changes = 1;
        const SyscacheCallbackFunction count = [](Datum, int, uint32) { ++changes; };
        for (const int cache : {TSCONFIGOID, TSCONFIGMAP, TSDICTOID, NAMESPACEOID})
            pg::call(CacheRegisterSyscacheCallback, cache, count, Datum{0});
    }
    return changes;
}

void warn_if_unknown(Relation index, const std::string& option, const std::string& stored,
                     const std::string& name) {
    const Oid named = find_for(index, option);
    const bool is_reused = name != stored && named == types::find_text_config(stored);
    if (OidIsValid(named) && !is_reused)
        return;

    pg::call([&] {
        const Datum index_name = DirectFunctionCall1(regclassout, ObjectIdGetDatum(RelationGetRelid(index)));
        ereport(WARNING,
                errmsg("option \"text_config\" of index \"%s\" no longer names its configuration",
                       RelationGetRelationName(index)),
                errdetail("The index works, but could not be restored from a dump."),
                errhint("Run ALTER INDEX %s SET (text_config = %s);", DatumGetCString(index_name),
                        quote_literal_cstr(name.c_str())));
    });
}

void depend_on_text_config(Relation index, const std::string& name) {
    const Oid config = types::find_text_config(name);
    // Some rebuilds run without a snapshot.
    if (!OidIsValid(config) || !ActiveSnapshotSet())
        return;
    const ObjectAddress depender{RelationRelationId, RelationGetRelid(index), 0};
    const ObjectAddress referenced{TSConfigRelationId, config, 0};
    pg::call(deleteDependencyRecordsForClass, RelationRelationId, depender.objectId, TSConfigRelationId,
             DEPENDENCY_NORMAL);
    pg::call(recordDependencyOn, &depender, &referenced, DEPENDENCY_NORMAL);
}

}  // namespace braid::bm25
