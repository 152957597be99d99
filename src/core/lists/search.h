// Searching lists: read them from the most promising on, and keep the rows that may be among the nearest.
#pragma once

#include <limits>
#include <queue>
#include <vector>

#include "core/base/function_ref.h"
#include "core/base/id_set.h"
#include "core/lists/model.h"

namespace braid::lists {

inline constexpr float kUnbounded = std::numeric_limits<float>::infinity();
// The number of neighbours for which effort is measured.
inline constexpr size_t kMeasuredRows = 10;

struct Block {
    const std::byte* bytes;
    size_t rows;
    // Where the next block probably is, relative to this one; 0 if unknown. A scan waits for memory, not for
    // arithmetic, so each load from this block prefetches the same place in the next.
    ptrdiff_t ahead;
};

using BlockVisitor = FunctionRef<void(const Block&)>;

class ListStore {
public:
    // A hint that these lists will soon be read.
    virtual void expect(std::span<const uint32_t>) {}
    // `next` is the list that will probably be read after this one.
    virtual void read(uint32_t list, uint32_t next, BlockVisitor visit) = 0;

protected:
    ~ListStore() = default;
};

// Which rows a search wants.
class RowTest {
public:
    // A quick test of a whole block. Writes the slots that pass, in order, and returns how many they are.
    virtual size_t select(const std::byte* filters, size_t rows, uint32_t* slots) const = 0;
    // A slower test, for the rows that are near enough.
    virtual bool accepts(RowAddress address) const = 0;

protected:
    ~RowTest() = default;
};

struct Effort {
    // Lists are read while their remoteness is within this,
    float reach = kUnbounded;
    // or, if this is not 0, to this number. Either way the search goes on until it has enough rows.
    size_t lists = 0;
    // A row's bound is its estimate less this many errors. If unbounded, every bound holds.
    float margin = kUnbounded;
};

struct ShortlistedRow {
    float bound;
    float estimate;
    float error;
    uint32_t rank;  // of its list
    RowAddress address;
};

// The rows that may be among the nearest `wanted`, from one or more sets of lists.
class Shortlist {
public:
    Shortlist(size_t wanted, const RowTest* test) : wanted_(wanted), test_(test) { rows_.reserve(1024); }

    size_t wanted() const { return wanted_; }
    const RowTest* test() const { return test_; }
    // `wanted` rows are almost surely within this distance. Unbounded until there are so many.
    float cutoff() const { return cutoff_; }
    // Of the rows that were near enough, the share that the test accepted.
    double accepted_share() const {
        return static_cast<double>(accepted_ + 1) / static_cast<double>(offered_ + 1);
    }

    void ignore_nearer_than(float distance) { floor_ = distance; }
    void ignore_farther_than(float distance) { cutoff_ = distance; }
    // `ceiling` is a distance that the row is almost surely within.
    void offer(const ShortlistedRow& row, float ceiling);
    // Those whose bound is within the cutoff, in no order.
    std::vector<ShortlistedRow> take();

private:
    size_t wanted_;
    const RowTest* test_;
    float floor_ = -kUnbounded;
    float cutoff_ = kUnbounded;
    size_t offered_ = 0;
    size_t accepted_ = 0;
    std::priority_queue<float> ceilings_;
    IdSet<uint64_t> known_{1000};
    std::vector<ShortlistedRow> rows_;
};

// One query against one model. It may search again, for more rows.
class Prober {
public:
    // The query has been through normalize_for.
    Prober(const Model& model, std::span<const float> query);

    // Cancellable between lists.
    void search(const Effort& effort, ListStore& store, Shortlist& shortlist);
    // Reads until further lists have long brought nothing: for finding the true neighbours. It leaves out the
    // strays, which could hide how hard the other rows are to find.
    void search_deeply(float margin, ListStore& store, Shortlist& shortlist);

    // The squared distance to the best list's origin.
    float squared_residual();
    // Of a list that was read.
    float remoteness(size_t rank, float distance) const;
    uint64_t rows_read() const { return rows_read_; }

private:
    void rank_lists(size_t count);
    uint32_t list_at(size_t rank);
    void set_margin(float margin);
    void aim_at(uint32_t list);
    bool may_want_strays(float cutoff);
    void read_list(size_t rank, ListStore& store, Shortlist& shortlist);
    void read_block(const Block& block, uint32_t list, uint32_t rank, Shortlist& shortlist);
    void read_rows(const Block& block, size_t first, size_t count, std::span<const uint32_t> selected,
                   uint32_t rank, Shortlist& shortlist);

    const Model& model_;
    Matrix query_;
    float query_length_;
    float rotation_slack_;
    std::unique_ptr<CodeScanner> scanner_;

    std::vector<float> scores_;
    std::vector<uint32_t> ranked_;  // the best lists, in order

    bool is_strict_ = false;  // every bound holds
    float margin_ = 0;
    const float* origin_ = nullptr;  // of the list that terms_ are for
    const float* anchor_ = nullptr;  // the origin that the scanner is aimed from; the query, if from none
    std::vector<float> offset_;
    simd::ListTerms terms_;
    float slack_ = 0;  // what was taken off the estimates, to cover rounding

    std::vector<float> sums_;
    std::vector<uint32_t> near_;
    std::vector<uint32_t> selected_;
    uint64_t rows_read_ = 0;
    uint64_t rows_selected_ = 0;
};

}  // namespace braid::lists
