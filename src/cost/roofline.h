// What work on a GPU's own stream costs.

#pragma once

#include <optional>

#include "cost/hardware.h"
#include "dovetail/ir/graph.h"

namespace dovetail::internal {

// Nothing if the op has neither `flops` nor `bytes_moved`, and 0 if it does no work, as a view.
std::optional<Nanoseconds> RooflineTime(const GpuSpec& gpu, const Op& op);

// Fills in those of the launch, sync and copy costs that are still free.
GraphInfo WithStreamCosts(GraphInfo info, const GpuSpec& gpu);

}  // namespace dovetail::internal
