#pragma once

#include "core/graph/codec.h"
#include "index/method.h"

namespace braid::hnsw {

// `m` and `quantizer` count only when the index is built; the others take effect at once.
struct Options {
    int32 varlena_header;
    int m;
    int ef_construction;
    int ef_search;
    int quantizer;
    double target_recall;

    // With the session's target_recall, if it has set one.
    static Options of(Relation index);
    // The beam that the user asked for, by setting or by option; 0 if none.
    int chosen_width() const;
};

void define_options(local_relopts* options);
const char* name_of(graph::Quantizer quantizer);

}  // namespace braid::hnsw
