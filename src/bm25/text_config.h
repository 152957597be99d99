// An index's text search configuration. It is stored by name, and a dependency follows it when the name
// changes.
#pragma once

#include <string>

#include "pg/fence.h"

namespace braid::bm25 {

// The qualified name of the configuration that `name` means for this index. If none has that name any more,
// it is the one that the index depends on.
std::string resolve_text_config(Relation index, const std::string& name);
// The same for a built index, which stored `name` and the analyzer's `version`. If the name has passed to a
// configuration that differs, it is again the one that the index depends on.
std::string built_text_config(Relation index, const std::string& name, const std::string& version);
// Warns if the option has lost its meaning, since a dump holds only that. `stored` is the name that the index
// was built with, and `name` that of the configuration in use.
void warn_if_unknown(Relation index, const std::string& option, const std::string& stored,
                     const std::string& name);
// Grows whenever a configuration, a dictionary or a schema may have changed. None invalidates an index.
uint64_t text_config_changes();
// Keeps the configuration of this qualified name, if it is not empty, from being dropped from under the
// index.
void depend_on_text_config(Relation index, const std::string& name);

}  // namespace braid::bm25
