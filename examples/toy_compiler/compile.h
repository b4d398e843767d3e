// The toy's side of the planning: its IR as a Dovetail graph, and a pass of its own.

#pragma once

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/passes/pipeline.h"
#include "ir.h"

namespace toy {

// Each node's tag is its instruction.
absl::StatusOr<dovetail::Graph> BuildGraph(const Function& function);

// Moves each wait down to just before the first node that needs it.
absl::StatusOr<dovetail::Plan> SinkWaits(const dovetail::PassInput& input);

}  // namespace toy
