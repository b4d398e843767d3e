// Checks each field of a graph by itself: numbers are in range, and ids refer to something earlier.

#pragma once

#include "absl/status/status.h"
#include "ir/graph_data.h"

namespace dovetail::internal {

absl::Status Validate(const GraphData& data);

}  // namespace dovetail::internal
