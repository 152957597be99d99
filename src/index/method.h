// What an access method implements. The handler turns it into the server's IndexAmRoutine.
#pragma once

#include <memory>
#include <span>

#include "index/report.h"
#include "index/search.h"
#include "pg/page.h"

struct IndexAmRoutine;
struct IndexInfo;
struct local_relopts;

namespace braid::index {

struct BuildCounts {
    double table_rows;
    double index_rows;
};

// A row to add. `value` may be toasted; what is allocated in the current memory context is freed after.
struct NewRow {
    Relation index;
    Relation heap;
    ItemPointerData tid;
    Datum value;
    bool is_null;
    std::span<const std::byte> filter_bytes;
};

// One pass of VACUUM, or of CREATE INDEX CONCURRENTLY's search for rows that the build missed.
struct Vacuum {
    Relation index;
    Relation heap;
    BufferAccessStrategy strategy;
    // The method sets these two, and adds to the third.
    double rows_left = 0;
    BlockNumber free_pages = 0;
    double rows_removed = 0;

    // Call between pages, holding no buffer lock: it throttles, and checks for interrupts.
    static void pause();
};

// By reference: packing three 16-bit fields into a register and back stalls the processor for each row.
using TidTest = FunctionRef<bool(const ItemPointerData&)>;
using EntryVisitor = FunctionRef<void(ItemPointerData, const std::byte* filter_bytes)>;

class Method {
public:
    struct Traits {
        // It orders by a distance between vectors, and may overlook near rows unless the goal is exact.
        bool is_approximate;
        // The first column has boolean operators, so there are bitmap scans and scans with no order.
        bool has_matching;
        // Its entries lie in no order and few to a page, so each one read is a wait for memory.
        bool is_scattered = false;
    };

    virtual Traits traits() const = 0;
    // Calls init_local_reloptions and add_local_*_reloption, and may fail as they do: no pg::call is needed.
    virtual void define_options(local_relopts* options) const = 0;

    // Writes with Logging::deferred: the handler logs every page afterwards.
    virtual BuildCounts build(Relation heap, Relation index, IndexInfo* info) const = 0;
    // Makes `metapage` the only page of an empty index.
    virtual void init_empty(Relation index, pg::MutablePage metapage) const = 0;
    virtual void insert(const NewRow& row) const = 0;

    // Shows every row in the index to `is_dead`, and leaves none that it accepts reachable.
    virtual void remove_dead(Vacuum& vacuum, TidTest is_dead) const = 0;
    // Ends each VACUUM, whether or not remove_dead ran. False if it did not count the rows.
    virtual bool clean_up(Vacuum& vacuum) const = 0;

    virtual std::unique_ptr<Search> search(const SearchRequest& request) const = 0;
    // For the planner: about how many entries a search reads before it gives its first row.
    virtual double entries_read_first(double index_rows) const = 0;

    virtual void describe(Relation index, Report& report) const = 0;
    // Checks the structure, and visits each row in the index. Writers and VACUUM are locked out.
    virtual void verify(Relation index, EntryVisitor visit) const = 0;

protected:
    ~Method() = default;
};

// Null if the index is not one of ours.
const Method* method_of(Relation index);

// The server keeps no struct for an index with no options, so this stands in for it.
const void* default_options(Relation index);

// The struct that Method::define_options describes. Copy what must outlive a catalog access.
template <class Options>
const Options& options_of(Relation index) {
    return *static_cast<const Options*>(index->rd_options != nullptr ? index->rd_options
                                                                     : default_options(index));
}

// Ties a method to its handler. Use BRAID_ACCESS_METHOD.
class Registration {
public:
    using OptionParser = bytea* (*)(Datum options, bool validate);

    Registration(const Method& method, OptionParser parser) noexcept;
    // The parser's address tells the methods apart.
    static const Registration* find(OptionParser parser);

    const Method& method() const { return method_; }
    IndexAmRoutine* make_routine() const;
    bytea* parse_options(Datum options, bool validate) const;
    const void* default_options() const;

private:
    const Method& method_;
    OptionParser parser_;
    const Registration* next_;
    mutable const void* defaults_ = nullptr;
};

}  // namespace braid::index

// Defines the SQL function `handler` for a Method object that lives as long as the library.
#define BRAID_ACCESS_METHOD(handler, method)                                \
    static const braid::index::Registration handler##_registration(         \
        method, [](Datum options, bool validate) {                          \
            return handler##_registration.parse_options(options, validate); \
        });                                                                 \
    BRAID_FUNCTION(handler) {                                               \
        return PointerGetDatum(handler##_registration.make_routine());      \
    }
