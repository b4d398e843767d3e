// Searches for an order that stays within a limit.
//
// What is live depends on the set of nodes that have run and not on their order, so this is dynamic
// programming over such sets, one node at a time. Where there are too many it keeps the leanest.

#pragma once

#include <cstdint>
#include <optional>

#include "passes/memory/budget.h"
#include "passes/memory/problem.h"

namespace dovetail::internal::memory {

struct BeamResult {
  std::optional<Order> order;
  // If there is no order and the search left nothing out: a bound on the peak, above the limit.
  std::optional<int64_t> bound;
};

// Keeps `width` sets of each size. Each is a bitmap, so this suits a few thousand nodes at most.
BeamResult BeamSearch(const Problem& problem, int64_t limit, int32_t width, Budget& budget);

}  // namespace dovetail::internal::memory
