// Lays storages out in one arena, so that two overlap only if one is free before the other is made.

#pragma once

#include <vector>

#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "passes/streams/lifetimes.h"

namespace dovetail::internal {

struct Arena {
  std::vector<StorageOffset> offsets{};  // Of what nodes make, in the order of their births.
  Bytes bytes{};
};

enum class Packing {
  kQuick,     // First fit, largest first.
  kThorough,  // Then again, giving an earlier turn to whatever ended up on top.
};

// Linear in the storages, since they are packed a few thousand at a time.
Arena PackArena(const Graph& graph, const Lifetimes& lifetimes, Bytes alignment, Packing packing);

}  // namespace dovetail::internal
