#pragma once

#include "pg/fence.h"

extern "C" {
#include "storage/lock.h"
}

namespace braid::pg {

enum class Wait { no, yes };

// A heavyweight lock that lets one backend at a time do one job on an index. It stops nothing else.
class JobLock {
public:
    // `job` is of the method's own enumeration.
    template <class Job>
    JobLock(Relation index, Job job, Wait wait) {
        acquire(index, static_cast<OffsetNumber>(job), wait);
    }
    JobLock(const JobLock&) = delete;
    JobLock& operator=(const JobLock&) = delete;
    ~JobLock();

    bool is_held() const { return is_held_; }

private:
    void acquire(Relation index, OffsetNumber job, Wait wait);

    LOCKTAG tag_{};
    bool is_held_ = false;
};

}  // namespace braid::pg
