// Finds a good policy for the list scheduler by trying many.

#pragma once

#include <atomic>
#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "passes/overlap/policy.h"

namespace dovetail::internal::overlap {

// An order without buckets that fits the memory limit.
struct BaseOrder {
  std::vector<NodeId> order;
  Bytes peak;
};

struct SearchOptions {
  int effort = 3;
  int safety_margin_percent = 0;
  Nanoseconds bound{};                  // The search stops close to it.
  Nanoseconds longest_step{INT64_MAX};  // A plan with a longer nominal step is of no use.
  std::vector<NodeId> pinned{};         // Ops that keep their order.
  const std::atomic<bool>* cancel = nullptr;
};

// The best plan found, unverified; or none. The graph is priced. Fails if cancelled, or if the
// graph's times are too large to schedule.
absl::StatusOr<std::optional<Plan>> SearchPlans(const Graph& graph,
                                                absl::Span<const BaseOrder> bases,
                                                const Constraints& constraints,
                                                const SearchOptions& options);

}  // namespace dovetail::internal::overlap
