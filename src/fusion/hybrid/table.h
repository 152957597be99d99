// What hybrid_search finds out about its table.
#pragma once

#include <string>
#include <vector>

#include "pg/fence.h"

namespace braid::fusion {

// An index, as the SQL that lets a query use it.
struct SearchedIndex {
    Oid id;
    std::string name;
    // Of the first column: its expression, the input type of its operator class, and its type modifier.
    std::string operand;
    Oid type;
    int type_modifier;
    Oid ordering_operator;
    // Empty unless the index is partial.
    std::string predicate;
    // Both of those may be evaluated in a parallel worker.
    bool is_parallel_safe;
};

struct Column {
    std::string name;
    Oid type;
    Oid collation;
};

// A table that holds some of the rows.
struct Part {
    Oid table;
    // Invalid if the table is on this server.
    Oid server;
    // Its name where it is, and a FROM item that has the whole table's column names.
    std::string name;
    std::string source;

    bool is_remote() const { return OidIsValid(server); }
};

class HybridTable {
public:
    // Locks the table, and checks that the caller may read it.
    explicit HybridTable(Oid table);
    HybridTable(const HybridTable&) = delete;
    HybridTable& operator=(const HybridTable&) = delete;
    ~HybridTable();

    const char* name() const { return RelationGetRelationName(table_); }
    Oid row_type() const { return table_->rd_rel->reltype; }
    bool has_children() const { return table_->rd_rel->relhassubclass; }
    // All of them, quoted, with commas between.
    std::string column_list() const;
    // `use` names what the column is for, in the error if there is none.
    Column column(const char* name, const char* use) const;

    // With a null name, the table's only such index, or the table's primary key if it has one.
    SearchedIndex vector_index(const char* name) const { return find_index(true, name); }
    SearchedIndex text_index(const char* name) const { return find_index(false, name); }
    std::vector<Column> key(const char* names) const;

    // It has no temporary rows, and no policy, which might do what a parallel worker cannot.
    bool is_parallel_safe() const;

    // Some partition is a foreign table.
    bool is_sharded() const { return is_sharded_; }
    // Citus has its rows, and sends each statement to its shards.
    bool is_distributed() const { return is_distributed_; }
    Part whole() const;
    // The whole table, or each partition of a sharded one, those on this server first.
    std::vector<Part> parts() const;
    // The index's first column, as the part's own catalog shows it.
    std::string operand_in(const Part& part, const SearchedIndex& index) const;

private:
    SearchedIndex find_index(bool for_vectors, const char* name) const;
    Part remote_part(Oid table) const;

    Relation table_ = nullptr;
    List* descendants_ = NIL;
    bool is_sharded_ = false;
    bool is_distributed_ = false;
};

}  // namespace braid::fusion
