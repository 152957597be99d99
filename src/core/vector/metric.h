#pragma once

#include <cstdint>

namespace braid {

// The numbers are the strategy numbers of the ordering operators, and are stored in metapages.
enum class Metric : uint8_t { l2 = 1, inner_product = 2, cosine = 3, l1 = 4, hamming = 5, jaccard = 6 };

}  // namespace braid
