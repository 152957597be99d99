// Every difference between the supported server versions.
#pragma once

#include "pg/server.h"

extern "C" {
#include "access/genam.h"
#include "access/nbtxlog.h"
#include "storage/buf_internals.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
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
inline Buffer extend_and_lock(Relation index) {
    BufferManagerRelation relation{};
    relation.rel = index;
    return ExtendBufferedRel(relation, MAIN_FORKNUM, nullptr, EB_LOCK_FIRST);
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
inline Buffer extend_and_lock(Relation index) {
    LockRelationForExtension(index, ExclusiveLock);
    const Buffer buffer = ReadBufferExtended(index, MAIN_FORKNUM, P_NEW, RBM_ZERO_AND_LOCK, nullptr);
    UnlockRelationForExtension(index, ExclusiveLock);
    return buffer;
}

#endif

}  // namespace braid::pg::compat

// Macros, so that this header needs none of the large ones that declare their subjects.
#if PG_VERSION_NUM >= 180000
#define BRAID_VACUUM_DELAY_POINT() vacuum_delay_point(false)
#define BRAID_DISABLE_PATH(path) ((path)->disabled_nodes += 1000)
#define BRAID_COUNT_INDEX_SEARCH(scan) ((scan)->instrument != nullptr ? ++(scan)->instrument->nsearches : 0)
#else
#define BRAID_VACUUM_DELAY_POINT() vacuum_delay_point()
#define BRAID_DISABLE_PATH(path) ((void)(path))
#define BRAID_COUNT_INDEX_SEARCH(scan) ((void)(scan))
#endif

#if PG_VERSION_NUM >= 160000
#define BRAID_OWNS_RELATION(relation) object_ownercheck(RelationRelationId, relation, GetUserId())
#else
#define BRAID_OWNS_RELATION(relation) pg_class_ownercheck(relation, GetUserId())
#endif
