// The error with which every pass reports a memory limit that it could not meet.

#pragma once

#include "absl/status/status.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail::internal {

// kResourceExhausted, naming the peak of `lowest`, which is the plan that came closest, its node
// and the largest storages live at it. If that plan is illegal, fails as Verify() does.
absl::Status OverMemoryLimit(const Graph& graph, const Plan& lowest, Bytes limit);

}  // namespace dovetail::internal
