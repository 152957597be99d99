// Atomic, WAL-logged changes to pages.
#pragma once

#include <array>

#include "pg/page.h"

namespace braid::pg {

// A build that nobody else can see defers its logging: the handler logs every page once, at the end.
enum class Logging { immediate, deferred };

// One change to at most four exclusively locked pages, added in lock order. The pages must stay locked
// until commit(); an edit that is dropped before then changes nothing (unless logging is deferred).
class PageEdit {
public:
    static constexpr int kMaxPages = 4;

    explicit PageEdit(Relation index, Logging logging = Logging::immediate)
        : index_(index), logging_(logging) {}
    PageEdit(const PageEdit&) = delete;
    PageEdit& operator=(const PageEdit&) = delete;

    // Returns the copy to change. Adding a page twice returns the same copy.
    MutablePage modify(const LockedPage& page) { return add(page, false); }
    // The same, for a page whose old contents do not matter.
    MutablePage init(const LockedPage& page, PageType type, uint32_t generation, size_t body_size);
    void commit();

private:
    MutablePage add(const LockedPage& page, bool is_whole);

    Relation index_;
    Logging logging_;
    int count_ = 0;
    std::array<Buffer, kMaxPages> buffers_{};
    std::array<bool, kMaxPages> is_whole_{};
    std::array<PGAlignedBlock, kMaxPages> images_;
};

// Logs every page of an index that was built with deferred logging.
void log_whole_index(Relation index);

// Writes the one-page init fork of an unlogged index.
void write_init_fork(Relation index, FunctionRef<void(MutablePage)> fill_metapage);

}  // namespace braid::pg
