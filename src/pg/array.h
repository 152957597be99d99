// SQL arrays of any type.
#pragma once

#include <span>
#include <vector>

#include "pg/fence.h"

namespace braid::pg {

// Those that are not NULL, and if `positions` is given, where each stands, from 1.
std::vector<Datum> array_elements(Datum array, std::vector<int>* positions = nullptr);

Datum make_array(Oid element_type, std::span<const Datum> elements);

}  // namespace braid::pg
