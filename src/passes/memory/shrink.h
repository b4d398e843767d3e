// Merges nodes that some best order runs in a row: views, waits, chains of elementwise ops. The
// lowest peak stays the same, so a bound for the small problem holds for the large one.

#pragma once

#include <cstdint>
#include <vector>

#include "passes/memory/problem.h"

namespace dovetail::internal::memory {

class ShrunkProblem {
 public:
  // Finds the most to merge if related nodes are close in `order`. O((n + e) log n).
  ShrunkProblem(const Problem& whole, const Order& order);

  const Problem& problem() const { return problem_; }

  // From an order of the whole problem to one of the small problem, with no higher a peak.
  Order Project(const Order& order) const;
  // And back, with the same peak unless the whole problem's base is higher.
  Order Expand(const Order& order) const;

 private:
  // Merges each node into its `leader`, which stays where it is, or runs it first of all (kDone).
  void Merge(const std::vector<int32_t>& leader);

  Problem problem_;
  Order prologue_;                // Nodes that allocate nothing and can run at once.
  Lists<int32_t> members_;        // The nodes of the whole problem that each node stands for.
  std::vector<int32_t> anchors_;  // The member whose place it takes.
};

}  // namespace dovetail::internal::memory
