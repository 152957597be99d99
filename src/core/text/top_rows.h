#pragma once

#include <algorithm>
#include <optional>

#include "core/text/doc_set.h"
#include "core/text/scorer.h"

namespace braid::text {

struct ScoredRow {
    Points points;
    uint32_t part;  // a segment, or the pending rows
    Doc doc;

    // Best first. Ties have an order too, so that a later search can resume among them.
    bool operator<(const ScoredRow& other) const { return key() < other.key(); }
    // One number, so that a comparison has no branch.
    __uint128_t key() const {
        return __uint128_t{~static_cast<uint64_t>(points)} << 64 | uint64_t{part} << 32 | doc;
    }
};

// Keeps the best `capacity` of the rows that come after `last`. Rows must be offered in order of part and
// doc.
class TopRows {
public:
    TopRows(size_t capacity, std::optional<ScoredRow> last) : capacity_(capacity), last_(last) {}

    // A row needs more points than this.
    Points threshold() const { return threshold_; }
    bool wants(const ScoredRow& row) const { return row.points > threshold_ && (!last_ || *last_ < row); }

    void add(const ScoredRow& row) {
        if (heap_.size() == capacity_) {
            replace_worst(row);
        } else {
            heap_.push_back(row);
            if (heap_.size() < capacity_)
                return;
            std::make_heap(heap_.begin(), heap_.end());
        }
        threshold_ = heap_.front().points;
    }

    std::vector<ScoredRow> in_order() &&;

private:
    void replace_worst(const ScoredRow& row) {
        size_t at = 0;
        for (size_t child = 1; child < heap_.size(); at = child, child = 2 * at + 1) {
            child += static_cast<size_t>(heap_[child] < heap_[std::min(child + 1, heap_.size() - 1)]);
            if (!(row < heap_[child]))
                break;
            heap_[at] = heap_[child];
        }
        heap_[at] = row;
    }

    size_t capacity_;
    std::optional<ScoredRow> last_;
    Points threshold_ = 0;
    std::vector<ScoredRow> heap_;
};

}  // namespace braid::text
