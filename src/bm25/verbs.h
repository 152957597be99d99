// The access method's entry points; index/method.h says what each must do.
#pragma once

#include "index/method.h"

namespace braid::bm25 {

index::BuildCounts build(Relation heap, Relation index, IndexInfo* info);
void insert(const index::NewRow& row);
void remove_dead(index::Vacuum& vacuum, index::TidTest is_dead);
void clean_up(index::Vacuum& vacuum);
std::unique_ptr<index::Search> search(const index::SearchRequest& request);
void describe(Relation index, index::Report& report);
void verify(Relation index, index::EntryVisitor visit);

}  // namespace braid::bm25
