// An index's text search configuration. It is stored by name, and a dependency follows it when the name
// changes.
#pragma once

#include <string>

#include "pg/fence.h"

namespace braid::bm25 {

// The qualified name of the configuration that `name` means for this index. If none has that name any more,
// it is the one that the index depends on.
std::string resolve_text_config(Relation index, const std::string& name);
// Warns if the option names nothing, since a dump holds only that. `name` is the configuration in use.
void warn_if_unknown(Relation index, const std::string& option, const std::string& name);
// Keeps the configuration of this qualified name, if it is not empty, from being dropped from under the
// index.
void depend_on_text_config(Relation index, const std::string& name);

}  // namespace braid::bm25
