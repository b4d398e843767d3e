// Checks a plan against its graph. Every pass runs this on its own result.
//
//   if (absl::Status status = Verify(graph, plan); !status.ok()) return status;

#pragma once

#include "absl/status/status.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

// Fails with kFailedPrecondition on the first rule that the plan breaks, naming the nodes: a
// dependency out of order, an illegal bucket, a race between streams, an event reused too early,
// or storages that overlap while both may be live. Needs no costs. O((n + e) * streams).
absl::Status Verify(const Graph& graph, const Plan& plan);

}  // namespace dovetail
