// Lowers a peak by moving nodes to their sides of minimum cuts.

#pragma once

#include <cstdint>

#include "passes/memory/budget.h"
#include "passes/memory/problem.h"

namespace dovetail::internal::memory {

struct Pinning {
  Order order;
  int64_t bound = 0;        // The level of the first pin, which holds for every order.
  int32_t highest_pin = 0;  // The node that stands in the way of a lower peak.
};

// Moves nodes to their sides of the cut at `node`, pins it there, and repeats between the pins at
// the highest level that is left. Stops when none is above a pin or above `floor`, or when a pin
// reaches `ceiling`. The nodes that move can raise the peak, so callers compare.
Pinning PinAtCuts(const Problem& problem, const Order& order, int32_t node, int64_t floor,
                  int64_t ceiling, Budget& budget);

}  // namespace dovetail::internal::memory
