// The index's options, as ALTER INDEX last left them.
#pragma once

#include "types/text/bm25query.h"

struct local_relopts;

namespace braid::bm25 {

void define_options(local_relopts* options);
// Without what has no effect, so that options that mean the same compare equal.
types::Analysis make_analysis(const std::string& language, bool stopwords, const std::string& text_config,
                              const std::string& field_weights);
// As the user wrote it; empty if it is not set.
std::string text_config_option(Relation index);
// What the index's options ask for now, which is what its next build will use. It has no statistics.
types::Bm25Query::Binding binding_from_options(Relation index);
// Sets k1 and b, which need no rebuild.
void apply_tuning(Relation index, types::Bm25Query::Binding& binding);

bool is_on_array(Relation index);

}  // namespace braid::bm25
