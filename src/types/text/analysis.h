// Which analyzer an index or a query uses. It is named, never numbered, so that it means the same after
// pg_upgrade and on another server.
#pragma once

#include "core/text/scorer.h"
#include "pg/fence.h"

namespace braid::types {

struct Analysis {
    std::string language = "english";
    bool stopwords = true;
    // Qualified and quoted. If it is set, the two above have their defaults.
    std::string text_config;
    // As FieldWeights::to_string gives them.
    std::string field_weights;

    bool operator==(const Analysis&) const = default;

    // The backend keeps one of each kind, with its cache of stems.
    std::shared_ptr<text::Analyzer> analyzer() const;
    // Changes when the software or the stop words that make the terms do.
    std::string version() const;
};

// Raises an error that lists the languages, unless this is one.
void check_language(std::string_view language);

// A bare name is looked for in pg_catalog, and then in `schemas`. InvalidOid if there is none.
Oid find_text_config(const std::string& name, std::span<const Oid> schemas = {});
// The qualified name of what find_text_config gave for `name`, or the error that it does not exist.
std::string qualified_text_config(Oid config, const std::string& name);

}  // namespace braid::types
