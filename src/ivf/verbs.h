// The three access methods' work, a file for each verb.
#pragma once

#include "core/lists/training.h"
#include "index/method.h"

namespace braid::ivf {

index::BuildCounts build(lists::Family family, Relation heap, Relation index, IndexInfo* info);
void insert(lists::Family family, const index::NewRow& row);
std::unique_ptr<index::Search> search(lists::Family family, const index::SearchRequest& request);
void remove_dead(index::Vacuum& pass, index::TidTest is_dead);
void describe(lists::Family family, Relation index, index::Report& report);
void verify(Relation index, index::EntryVisitor visit);

}  // namespace braid::ivf
