#include "index/inspect/open_index.h"

#include "index/table/expression_guard.h"
#include "pg/compat.h"
#include "pg/row_visitor.h"

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/index.h"
#include "nodes/execnodes.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
}

namespace braid::index {
namespace {

Error not_ours(Oid index) {
    const char* name = pg::call(get_rel_name, index);
    if (name == nullptr)
        return {ERRCODE_UNDEFINED_OBJECT, strformat("index with OID %u does not exist", index)};
    if (pg::call(get_rel_relkind, index) == RELKIND_PARTITIONED_INDEX)
        return Error(ERRCODE_WRONG_OBJECT_TYPE, strformat("\"%s\" is a partitioned index", name))
            .with_hint("Name one partition's index; pg_partition_tree lists them.");
    return {ERRCODE_WRONG_OBJECT_TYPE, strformat("\"%s\" is not a pg_braid index", name)};
}

void check_right(Oid table, OpenIndex::Right right) {
    pg::call([&] {
        if (right == OpenIndex::Right::owner && !BRAID_OWNS_RELATION(table))
            aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(table));
        if (right == OpenIndex::Right::reader &&
            pg_class_aclcheck(table, GetUserId(), ACL_SELECT) != ACLCHECK_OK)
            aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLE, get_rel_name(table));
    });
    if (right == OpenIndex::Right::reader &&
        pg::call(check_enable_rls, table, InvalidOid, true) == RLS_ENABLED)
        throw Error(
            ERRCODE_INSUFFICIENT_PRIVILEGE,
            strformat("permission denied for the indexes of table \"%s\"", pg::call(get_rel_name, table)))
            .with_detail("The result would describe rows that row-level security hides.");
}

}  // namespace

void check_readable(Relation index) {
    if (RELATION_IS_OTHER_TEMP(index))
        throw Error(ERRCODE_FEATURE_NOT_SUPPORTED, "cannot access temporary indexes of other sessions");
    if (!index->rd_index->indisvalid)
        throw Error(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE,
                    strformat("index \"%s\" is not valid", RelationGetRelationName(index)))
            .with_hint("REINDEX or drop it.");
    if (!RelationIsPermanent(index) && RecoveryInProgress())
        throw Error(ERRCODE_FEATURE_NOT_SUPPORTED, "cannot access unlogged indexes during recovery");
}

OpenIndex::OpenIndex(Oid index, Right right, LOCKMODE lock) : lock_(lock) {
    const Oid table = pg::call(IndexGetRelation, index, true);
    if (!OidIsValid(table) || pg::call(get_rel_relkind, index) != RELKIND_INDEX)
        throw not_ours(index);
    check_right(table, right);
    heap_ = pg::call(table_open, table, lock);
    index_ = pg::call(index_open, index, lock);
    if (method_of(index_) == nullptr || index_->rd_index->indrelid != table)
        throw not_ours(index);
    check_readable(index_);
}

// After an error, transaction abort restores the user and the settings.
void OpenIndex::as_owner(FunctionRef<void()> body) const {
    Oid user = InvalidOid;
    int security = 0;
    GetUserIdAndSecContext(&user, &security);
    SetUserIdAndSecContext(heap_->rd_rel->relowner, security | SECURITY_RESTRICTED_OPERATION);
    // The cached expressions have SQL functions inlined, as the caller's search_path resolved them.
    index_->rd_indexprs = index_->rd_indpred = NIL;
    pg::call(on_search_path, "pg_catalog, pg_temp", body);
    SetUserIdAndSecContext(user, security);
}

void OpenIndex::visit_rows(Snapshot snapshot, FunctionRef<void(ItemPointerData, Datum, bool)> visit) const {
    visit_columns(snapshot, [&](ItemPointerData tid, const Datum* values, const bool* nulls) {
        visit(tid, values[0], nulls[0]);
    });
}

void OpenIndex::visit_columns(Snapshot snapshot,
                              FunctionRef<void(ItemPointerData, const Datum*, const bool*)> visit) const {
    pg::RowVisitor rows(visit);
    as_owner([&] {
        pg::call([&] {
            IndexInfo* info = BuildIndexInfo(index_);
            info->ii_Concurrent = true;
            Snapshot registered = RegisterSnapshot(snapshot);
            TableScanDesc scan = table_beginscan_strat(heap_, registered, 0, nullptr, true, false);
            table_index_build_scan(heap_, index_, info, true, false, &pg::RowVisitor::callback, &rows, scan);
            UnregisterSnapshot(registered);
        });
    });
}

OpenIndex::~OpenIndex() {
    if (pg::unwinding())
        return;
    index_close(index_, lock_);
    table_close(heap_, lock_);
}

}  // namespace braid::index
