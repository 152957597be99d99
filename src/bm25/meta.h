// The metapage, and the analysis that it records.
#pragma once

#include "bm25/format.h"
#include "bm25/options.h"

namespace braid::bm25 {

void init_metapage(Relation index, pg::MutablePage page);
// Checks the page as far as its readers rely on it.
pg::LockedPage lock_meta(Relation index, pg::Lock lock);
Meta read_meta(Relation index);
// One WAL record.
void change_meta(Relation index, FunctionRef<void(Meta&)> change);
uint32_t take_generation(Relation index);
// A segment with no rows is not added.
void replace_segments(Meta& meta, std::span<const SegmentRef> removed, const SegmentRef& added);

types::Analysis analysis_of(Relation index, const Meta& meta);
std::string analyzer_version_of(const Meta& meta);
// Whether the index's text search configuration has changed since the build.
bool is_reconfigured(const Meta& meta, const types::Analysis& analysis);
// Warns if an upgrade has changed the built-in analyzer, or the options no longer name the configuration.
void warn_of_changes(Relation index, const Meta& meta, const types::Analysis& analysis);

}  // namespace braid::bm25
