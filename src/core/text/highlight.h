#pragma once

#include "core/text/query.h"

namespace braid::text {

struct HighlightStyle {
    std::string_view start_tag = "<b>";
    std::string_view end_tag = "</b>";
    uint32_t max_words = 0;  // 0 for the whole text
    bool escapes_html = true;
};

// The stretch of `text` that has the most of the query, with its matches marked. "..." stands for each end
// that is cut off. A phrase's words are marked only where the phrase is.
std::string highlight(std::string_view text, const Query& query, Analyzer& analyzer,
                      const HighlightStyle& style);

}  // namespace braid::text
