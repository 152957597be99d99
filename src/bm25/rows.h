#pragma once

#include "core/text/pending.h"
#include "index/filter/filter.h"
#include "types/text/analysis.h"

namespace braid::bm25 {

// The term that the rows with one value of a filter column all have.
inline std::string term_of_label(std::string_view label) {
    return text::kLabelMark + std::string(label);
}

// Turns a table's rows into what the text core stores.
class RowEncoder {
public:
    RowEncoder(Relation index, const types::Analysis& analysis);

    // `use` may go through the occurrences more than once.
    void encode(ItemPointerData tid, Datum value, bool is_null, std::span<const std::byte> filter_bytes,
                text::RowCallback use);

private:
    Relation index_;
    std::shared_ptr<text::Analyzer> analyzer_;
    text::FieldWeights weights_;
    std::string row_bytes_;
};

}  // namespace braid::bm25
