// Asks each part of a table, all at once, for statistics, candidates and rows.
#pragma once

#include <map>
#include <optional>

#include "fusion/hybrid/filter.h"
#include "fusion/hybrid/ranking.h"
#include "fusion/hybrid/shard.h"

namespace braid::fusion {

// What one side looks for: an embedding, or words as text.
struct SideQuery {
    SearchedIndex index;
    Value value;
};

class HybridParts {
public:
    // `schema` is the extension's, here and on the shards.
    HybridParts(const HybridTable& table, Oid schema, std::vector<Column> key, HybridFilter filter);

    // A bm25query with the statistics of every part.
    Value bind(const SideQuery& words);

    // Each part's best `count` for each side that has a query, in no order. Keys last as long as this object.
    BySide<std::vector<Candidate>> find(const BySide<std::optional<SideQuery>>& queries, size_t count);
    // The whole rows; 0 for one that can no longer be seen.
    std::vector<Datum> fetch(std::span<const FusedRow> rows);

    // Ends the shards' transactions.
    void finish();

private:
    // A statement that a shard is working on, or that is yet to be run here.
    struct Request {
        uint32_t part;
        Side side;
        Statement statement;
    };
    using Requests = std::vector<Request>;
    using Writer = FunctionRef<void(Statement&, uint32_t part)>;

    // A part for which `write` writes nothing is not asked.
    Requests ask(Side side, Writer write);
    Statement statement_for(const Part& part) const;
    Rows answer(const Request& request, std::span<const Oid> types);
    ShardSession& session(const Request& request);

    void prune();

    Value bind_on_citus(const SideQuery& words, Oid query_type) const;
    Requests ask_for_candidates(Side side, const SideQuery& query, size_t count);
    void write_argument(Statement& statement, Side side, const SideQuery& query, const Part& part) const;
    void write_whole_row(Statement& statement, const Part& part) const;
    void write_index_lookup(Statement& statement, const Part& part, const SearchedIndex& index) const;

    const HybridTable& table_;
    Oid schema_;
    std::vector<Column> key_;
    HybridFilter filter_;
    std::vector<Part> parts_;
    // False for a part in which the filter can find no row. Its statistics still count.
    std::vector<bool> is_searched_;
    std::vector<Rows> kept_answers_;
    std::optional<Dblink> dblink_;
    std::map<std::pair<Oid, Side>, ShardSession> sessions_;
};

}  // namespace braid::fusion
