// Closes the gap between the best order and the bound from both sides: with cuts, which settle
// most real graphs, then with ever wider beams.

#pragma once

#include <cstdint>
#include <vector>

#include "passes/memory/budget.h"
#include "passes/memory/problem.h"

namespace dovetail::internal::memory {

struct Solution {
  Order order;
  int64_t peak = 0;
  int64_t bound = 0;
};

// Improves on `starts`, of which there is at least one, until the peak is down to the bound or to
// `good_enough`, or the budget is spent. `good_enough` has no other influence. Peaks under `floor`
// count as `floor`.
Solution Search(const Problem& problem, const std::vector<Order>& starts, int64_t floor,
                int64_t good_enough, Budget& budget);

}  // namespace dovetail::internal::memory
