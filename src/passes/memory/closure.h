// The heaviest closed set of vertices, which is a minimum cut (Picard, 1976).

#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "passes/memory/budget.h"

namespace dovetail::internal::memory {

struct ClosureProblem {
  std::vector<int64_t> weights;
  std::vector<bool> preferred;  // Vertices to take if that costs nothing.
  // A closed set that holds the first of a pair holds the second too.
  std::vector<std::pair<int32_t, int32_t>> needs;
};

struct Closure {
  std::vector<bool> members;  // Always closed.
  int64_t weight = 0;         // No closed set weighs more. Unless the budget ran out, theirs.
};

Closure HeaviestClosure(const ClosureProblem& problem, Budget& budget);

}  // namespace dovetail::internal::memory
