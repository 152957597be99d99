// Statistics under row-level security, without analyzing a text. The server lists the addresses of the rows
// that the policies show, and the index has their lengths and terms.
#pragma once

#include <map>
#include <set>

#include "index/filter/filter.h"
#include "planner/bind/count.h"

namespace braid::planner {

class VisibleRows {
public:
    explicit VisibleRows(const VisibleTable& table);

    // Counts those of the rows that one index, or one partition of it, holds. False if no more need be asked,
    // because all are counted or because this way will not do.
    bool count_in(Relation leaf, const types::Analysis& analysis, const text::Query& terms);

    // If not, some are in no index that could count them cheaply, and the texts must be read.
    bool are_counted() const { return uncounted_ == 0; }
    const text::Statistics& statistics() const { return statistics_; }

private:
    struct Table {
        index::RowSet rows;
        IdSet<uint64_t> blocks;
        // Of the first filter column, while they are known and few. They spare a pass over other tenants.
        std::optional<std::set<std::string>> labels{std::in_place};

        void add(ItemPointerData tid, std::optional<std::string> label);
    };

    std::map<Oid, Table> tables_;
    uint64_t uncounted_ = 0;
    text::Statistics statistics_;
};

}  // namespace braid::planner
