// Where the search begins: a few policies worked out from the graph's costs.

#pragma once

#include <cstdint>
#include <vector>

#include "passes/overlap/policy.h"
#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

// The likeliest comes first, and the last makes no buckets. `spare_memory` is what the limit
// leaves above the base order's peak.
std::vector<Policy> FirstPolicies(const TaskGraph& graph, const Constraints& constraints,
                                  int64_t spare_memory);

}  // namespace dovetail::internal::overlap
