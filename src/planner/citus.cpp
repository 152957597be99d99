#include "planner/citus.h"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "catalog/pg_namespace.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
}

namespace braid::planner {

bool is_citus_table(Oid table) {
    return pg::call([&] {
        const Oid catalog_id = get_relname_relid("pg_dist_partition", PG_CATALOG_NAMESPACE);
        if (!OidIsValid(catalog_id))
            return false;
        const Oid index = get_relname_relid("pg_dist_partition_logical_relid_index", PG_CATALOG_NAMESPACE);
        Relation catalog = table_open(catalog_id, AccessShareLock);
        ScanKeyData key;
        ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
        SysScanDesc scan = systable_beginscan(catalog, index, OidIsValid(index), nullptr, 1, &key);
        const bool is_listed = systable_getnext(scan) != nullptr;
        systable_endscan(scan);
        table_close(catalog, AccessShareLock);
        return is_listed;
    });
}

}  // namespace braid::planner
