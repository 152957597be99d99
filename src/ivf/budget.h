#pragma once

#include <chrono>

#include "pg/server.h"

namespace braid::ivf {

inline size_t maintenance_bytes() {
    return static_cast<size_t>(maintenance_work_mem) * 1024;
}

// How many pages of lists a writer may be made to read at once. Lists can be of any length.
class PageBudget {
public:
    static PageBudget unlimited() {
        PageBudget budget;
        budget.most_ = SIZE_MAX;
        budget.deadline_ = Clock::time_point::max();
        return budget;
    }

    // Counts a page. False if it must not be read.
    bool spend() {
        ++read_;
        is_spent_ = is_spent_ || read_ > most_ || (read_ > kUntimedPages && Clock::now() > deadline_);
        return !is_spent_;
    }
    bool is_spent() const { return is_spent_; }

private:
    using Clock = std::chrono::steady_clock;

    static constexpr size_t kUntimedPages = 1024;
    static constexpr auto kTime = std::chrono::milliseconds(400);

    size_t most_ = 4 * maintenance_bytes() / BLCKSZ;
    Clock::time_point deadline_ = Clock::now() + kTime;
    size_t read_ = 0;
    bool is_spent_ = false;
};

}  // namespace braid::ivf
