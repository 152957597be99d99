#pragma once

#include "core/text/segment_query.h"
#include "core/text/top_rows.h"

namespace braid::text {

struct RankedPart {
    uint32_t number;
    const SegmentQuery& query;
    // Only these docs are wanted, if not null. With several alternatives, it must hold only docs that match.
    const DocSet* allowed;
    // Asked last, and only about docs that would be kept.
    FunctionRef<bool(Doc)> accepts;
};

// Offers `top` each matching doc that could be among the best. Returns how many docs it began to score.
uint64_t rank_segment(const RankedPart& part, const Scorer& scorer, TopRows& top);

}  // namespace braid::text
