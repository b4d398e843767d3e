// Derives which nodes must follow which from the listed order.

#pragma once

#include "absl/status/status.h"
#include "ir/graph_data.h"
#include "ir/storages.h"

namespace dovetail::internal {

// Whether ranks that meet at it may run different graphs.
constexpr bool IsRendezvous(CollectiveKind kind) {
  return kind == CollectiveKind::kSend || kind == CollectiveKind::kRecv ||
         kind == CollectiveKind::kBarrier;
}

// Fills in predecessors, successors and first waits.
absl::Status DeriveDependencies(GraphData& data, const IdVector<ValueId, Extent>& extents);

}  // namespace dovetail::internal
