#include "pg/job_lock.h"

#include "pg/page.h"

namespace braid::pg {

// No row of an index is ever locked, so these names are free.
void JobLock::acquire(Relation index, OffsetNumber job, Wait wait) {
    const LockRelId& relation = index->rd_lockInfo.lockRelId;
    SET_LOCKTAG_TUPLE(tag_, relation.dbId, relation.relId, kMetaBlock, job);
    is_held_ = call(LockAcquire, &tag_, ExclusiveLock, false, wait == Wait::no) != LOCKACQUIRE_NOT_AVAIL;
}

JobLock::~JobLock() {
    if (is_held_ && !unwinding())
        LockRelease(&tag_, ExclusiveLock, false);
}

}  // namespace braid::pg
