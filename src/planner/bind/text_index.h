#pragma once

#include "types/text/bm25query.h"

namespace braid::planner {

// A bm25 index, which may be partitioned, and its table. Both stay locked until the transaction ends.
class TextIndex {
public:
    // Checks no rights.
    explicit TextIndex(Oid index);
    TextIndex(const TextIndex&) = delete;
    TextIndex& operator=(const TextIndex&) = delete;
    ~TextIndex();

    Relation heap() const { return heap_; }
    Relation index() const { return index_; }
    bool is_partitioned() const { return index_->rd_rel->relkind == RELKIND_PARTITIONED_INDEX; }

    // The role must be able to select what the index is made from.
    void check_rights(Oid role) const;
    // How it analyzes and scores, with no statistics.
    types::Bm25Query::Binding binding() const;

    // Visits the indexes that hold its rows: itself, or its partitions', for as long as `visit` returns true.
    void visit_leaves(FunctionRef<bool(Relation)> visit) const;
    // Its table's partitions, or its children if they are wanted, at any depth.
    List* descendants(bool has_children) const;

private:
    Relation heap_;
    Relation index_;
};

// What a bm25 index is made from, in the columns of one table.
struct IndexedValue {
    Node* expression;
    List* predicate;

    // As the planner has them, to compare.
    static IndexedValue of(Relation index);
    // As they were written, to compute.
    static IndexedValue stored_for(Relation index);
    // The same for a table that inherits from `parent`.
    IndexedValue in_child(Relation parent, Relation child) const;
};

// The column as an expression, with its table as the first of the query. It calls the server directly.
Node* column_of(Oid table, AttrNumber column);

// The table's own index of this name, or InvalidOid.
Oid own_index(Oid table, std::string_view name);

}  // namespace braid::planner
