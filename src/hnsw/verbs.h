// The access method's work, a file for each verb.
#pragma once

#include "index/method.h"

namespace braid::hnsw {

index::BuildCounts build(Relation heap, Relation index, IndexInfo* info);
void insert(const index::NewRow& row);
std::unique_ptr<index::Search> search(const index::SearchRequest& request);
void remove_dead(index::Vacuum& vacuum, index::TidTest is_dead);
void clean_up(index::Vacuum& vacuum);
void describe(Relation index, index::Report& report);
void verify(Relation index, index::EntryVisitor visit);

}  // namespace braid::hnsw
