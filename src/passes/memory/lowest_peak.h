// Orders of low peak memory for other passes: unverified, and without a bound or a report.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/passes/reorder.h"

namespace dovetail::internal {

struct LowPeakOrder {
  std::vector<NodeId> order{};
  Bytes peak{};
};

// The best of the listed order and the three sorts. O((n + e) log n).
LowPeakOrder BestSortedOrder(const Graph& graph, bool keep_collective_order);

// The order that ReorderForMemory() gives with these options. `good_enough` only cuts the same
// search short, so it is met whenever the pass would meet it without.
absl::StatusOr<LowPeakOrder> LowestPeakOrder(const Graph& graph, const ReorderOptions& options);

}  // namespace dovetail::internal
