// Every difference between the supported server versions.
#pragma once

#include "pg/server.h"

extern "C" {
#include "access/genam.h"
#include "access/nbtxlog.h"
#include "nodes/tidbitmap.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/resowner.h"
}

namespace braid::pg::compat {

#if PG_VERSION_NUM >= 160000

inline const RelFileLocator& file_of(Relation relation) {
    return relation->rd_locator;
}
inline bool tag_is_of(const BufferTag& tag, const RelFileLocator& file) {
    return tag.relNumber == file.relNumber && tag.dbOid == file.dbOid && tag.spcOid == file.spcOid;
}
inline xl_btree_reuse_page reuse_record(Relation index, BlockNumber block, FullTransactionId horizon) {
    return {file_of(index), block, horizon, false};
}

#else

inline const RelFileNode& file_of(Relation relation) {
    return relation->rd_node;
}
inline bool tag_is_of(const BufferTag& tag, const RelFileNode& file) {
    return RelFileNodeEquals(tag.rnode, file);
}
inline xl_btree_reuse_page reuse_record(Relation index, BlockNumber block, FullTransactionId horizon) {
    return {file_of(index), block, horizon};
}

#endif

// Adds a page, and returns it locked. A build's leader that aborts waits for its workers before it gives up
// what it holds, and a worker that waits for that with a page locked cannot be told to stop. So no error may
// leave the extension lock held, nor from 16 on the new buffer's I/O in progress.
inline Buffer extend_or_unlock(Relation index) {
    volatile Buffer buffer = InvalidBuffer;
    HOLD_INTERRUPTS();
#if PG_VERSION_NUM >= 160000
    ResourceOwner outer = CurrentResourceOwner;
    ResourceOwner inner = CurrentResourceOwner = ResourceOwnerCreate(outer, "pg_braid extension of a file");
    PG_TRY();
    {
        BufferManagerRelation relation{};
        relation.rel = index;
        buffer = ExtendBufferedRel(relation, MAIN_FORKNUM, nullptr, EB_LOCK_FIRST);
        CurrentResourceOwner = outer;
        IncrBufferRefCount(buffer);
    }
    PG_CATCH();
    {
        LWLockReleaseAll();
        CurrentResourceOwner = outer;
        ResourceOwnerRelease(inner, RESOURCE_RELEASE_BEFORE_LOCKS, false, false);
        ResourceOwnerRelease(inner, RESOURCE_RELEASE_LOCKS, false, false);
        PG_RE_THROW();
    }
    PG_END_TRY();
    CurrentResourceOwner = inner;
    ReleaseBuffer(buffer);
    CurrentResourceOwner = outer;
    ResourceOwnerDelete(inner);
#else
    LockRelationForExtension(index, ExclusiveLock);
    PG_TRY();
    { buffer = ReadBufferExtended(index, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, nullptr); }
    PG_FINALLY();
    { UnlockRelationForExtension(index, ExclusiveLock); }
    PG_END_TRY();
#endif
    RESUME_INTERRUPTS();
    return buffer;
}

inline IndexScanDesc begin_index_scan(Relation heap, Relation index, Snapshot snapshot, int keys,
                                      int orders) {
#if PG_VERSION_NUM >= 180000
    return index_beginscan(heap, index, snapshot, nullptr, keys, orders);
#else
    return index_beginscan(heap, index, snapshot, keys, orders);
#endif
}

// Calls `visit(block, offsets, count, needs_recheck)` for each page; `count` is negative for a lossy one.
template <class Visitor>
void visit_bitmap(TIDBitmap* bitmap, Visitor&& visit) {
#if PG_VERSION_NUM >= 180000
    TBMPrivateIterator* pages = tbm_begin_private_iterate(bitmap);
    OffsetNumber offsets[TBM_MAX_TUPLES_PER_PAGE];
    for (TBMIterateResult page; tbm_private_iterate(pages, &page);)
        visit(page.blockno, offsets,
              page.lossy ? -1 : tbm_extract_page_tuple(&page, offsets, TBM_MAX_TUPLES_PER_PAGE),
              page.recheck);
    tbm_end_private_iterate(pages);
#else
    TBMIterator* pages = tbm_begin_iterate(bitmap);
    while (const TBMIterateResult* page = tbm_iterate(pages))
        visit(page->blockno, page->offsets, page->ntuples, page->recheck);
    tbm_end_iterate(pages);
#endif
}

}  // namespace braid::pg::compat

// Macros, so that this header needs none of the large ones that declare their subjects.
#if PG_VERSION_NUM >= 180000
#define BRAID_INIT_TOAST_SNAPSHOT(snapshot) ((snapshot) = *get_toast_snapshot())
#define BRAID_VACUUM_DELAY_POINT() vacuum_delay_point(false)
#define BRAID_DISABLE_PATH(path) ((path)->disabled_nodes += 1000)
#define BRAID_COUNT_INDEX_SEARCH(scan) ((scan)->instrument != nullptr ? ++(scan)->instrument->nsearches : 0)
#else
#define BRAID_INIT_TOAST_SNAPSHOT(snapshot) init_toast_snapshot(&(snapshot))
#define BRAID_VACUUM_DELAY_POINT() vacuum_delay_point()
#define BRAID_DISABLE_PATH(path) ((void)(path))
#define BRAID_COUNT_INDEX_SEARCH(scan) ((void)(scan))
#endif

#if PG_VERSION_NUM >= 160000
#define BRAID_OWNS_RELATION(relation) object_ownercheck(RelationRelationId, relation, GetUserId())
#else
#define BRAID_OWNS_RELATION(relation) pg_class_ownercheck(relation, GetUserId())
#endif

#if PG_VERSION_NUM >= 180000
#define BRAID_PATHKEY_ASCENDS(key) ((key)->pk_cmptype == COMPARE_LT)
#else
#define BRAID_PATHKEY_ASCENDS(key) ((key)->pk_strategy == BTLessStrategyNumber)
#endif

// What EXPLAIN's output needs.
#if PG_VERSION_NUM >= 180000
#define BRAID_EXPLAIN_FORMAT_H "commands/explain_format.h"
#define BRAID_EXPLAIN_STATE_H "commands/explain_state.h"
#else
#define BRAID_EXPLAIN_FORMAT_H "commands/explain.h"
#define BRAID_EXPLAIN_STATE_H "commands/explain.h"
#endif

// Whose rights apply to a table of a query, and callbacks for the server's tree walkers.
#if PG_VERSION_NUM >= 160000
#define BRAID_CHECK_AS_USER(query, entry)                                                          \
    ((entry)->perminfoindex != 0 ? getRTEPermissionInfo((query)->rteperminfos, entry)->checkAsUser \
                                 : InvalidOid)
#define BRAID_SET_CHECK_AS_USER(query, parser, item, role) \
    ((query)->rteperminfos = (parser)->p_rteperminfos, (item)->p_perminfo->checkAsUser = (role))
#define BRAID_TREE_CALLBACK(Result, function) (function)
#else
#define BRAID_CHECK_AS_USER(query, entry) ((entry)->checkAsUser)
#define BRAID_SET_CHECK_AS_USER(query, parser, item, role) ((item)->p_rte->checkAsUser = (role))
#define BRAID_TREE_CALLBACK(Result, function) \
    reinterpret_cast<std::add_pointer_t<Result()>>(reinterpret_cast<void (*)()>(function))
#endif

// The expressions behind the columns of a join, or of a GROUP BY.
#if PG_VERSION_NUM >= 180000
#define BRAID_COLUMN_SOURCES(entry) \
    ((entry)->rtekind == RTE_GROUP ? (entry)->groupexprs : (entry)->joinaliasvars)
#define BRAID_EXECUTOR_RUN_ALL(query) ExecutorRun(query, ForwardScanDirection, 0)
#else
#define BRAID_COLUMN_SOURCES(entry) ((entry)->joinaliasvars)
#define BRAID_EXECUTOR_RUN_ALL(query) ExecutorRun(query, ForwardScanDirection, 0, true)
#endif
