#pragma once

struct IndexAmRoutine;

namespace braid::index {

void set_cost_callback(IndexAmRoutine& routine);

}  // namespace braid::index
