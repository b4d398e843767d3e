// The memory that a graph holds before its first node runs.

#pragma once

#include "dovetail/ir/graph.h"

namespace dovetail::internal {

inline Bytes TotalInputBytes(const Graph& graph) {
  Bytes total;
  for (const StorageId storage : graph.storages()) {
    if (!graph.storage(storage).producer.valid()) total += graph.storage(storage).bytes;
  }
  return total;
}

}  // namespace dovetail::internal
