#include "passes/memory/lowest_peak.h"

#include "ir/status.h"
#include "passes/memory/solver.h"

namespace dovetail::internal {

LowPeakOrder BestSortedOrder(const Graph& graph, bool keep_collective_order) {
  memory::Solver solver(graph, keep_collective_order);
  for (const ReorderMethod sort : memory::kSorts) solver.AddSort(sort);
  return solver.best();
}

absl::StatusOr<LowPeakOrder> LowestPeakOrder(const Graph& graph, const ReorderOptions& options) {
  DOVETAIL_RETURN_IF_ERROR(memory::CheckOptions(options));
  memory::Solver solver(graph, options.keep_collective_order);
  solver.Run(options);
  DOVETAIL_RETURN_IF_ERROR(CheckCancelled(options.cancel));
  return solver.best();
}

}  // namespace dovetail::internal
