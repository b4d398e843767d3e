// Resolves aliases: which storage each value lies in, and which each node makes and uses.

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "ir/graph_data.h"

namespace dovetail::internal {

// The bytes that a value covers when it comes to dependencies. An empty storage counts as one
// byte, so that writes to it keep their order.
struct Extent {
  int64_t low = 0;
  int64_t high = 0;
};

absl::StatusOr<IdVector<ValueId, Extent>> ResolveStorages(GraphData& data);

}  // namespace dovetail::internal
