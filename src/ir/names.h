// Keeps names unique.

#pragma once

#include "absl/status/status.h"
#include "ir/graph_data.h"

namespace dovetail::internal {

// Refuses a name that is used twice or reserved, and makes one up for whatever has none.
absl::Status CompleteNames(GraphData& data);

}  // namespace dovetail::internal
