// The least memory that can be in use while a node runs.
//
// That depends only on the set of nodes before it, which holds its ancestors and none of its
// descendants. The best such set is a minimum cut, and no order has a peak under its level.

#pragma once

#include <cstdint>

#include "passes/memory/budget.h"
#include "passes/memory/problem.h"

namespace dovetail::internal::memory {

struct Cut {
  Order order;        // The nodes before the pin, the pin, and the rest; each side as listed.
  int32_t place = 0;  // Of the pin.
  int64_t level = 0;  // A bound even if the budget ran out, though the order then misses it.
};

// Nodes that could go to either side for free stay where they are listed.
Cut MinimumCut(const Problem& problem, int32_t pin, Budget& budget);

// A bound for two nodes that each do best without the other: one of them must run first. Zero if
// one depends on the other.
int64_t BoundOfRivals(const Problem& problem, int32_t a, int32_t b, Budget& budget);

}  // namespace dovetail::internal::memory
