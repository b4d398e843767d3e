// Lays storages out in one arena, so that two overlap only if one is free before the other is made.

#pragma once

#include <vector>

#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "passes/streams/lifetimes.h"

namespace dovetail::internal::streams {

// Which storages pick their place first. None wins everywhere: the last suits a training step,
// whose activations die in the reverse order of their births.
enum class Turns { kLargest, kLargestArea, kLastToDie };

struct Arena {
  std::vector<StorageOffset> offsets{};  // Of what nodes make, in the order of their births.
  Bytes bytes{};
  Turns turns{};  // That made it.
};

// First fit. That is quadratic, so it sees only a batch of storages at a time, and a
// summary of those before.
struct Packing {
  int32_t batch_size = 0;
  int32_t summary_size = 0;
  // For each storage. What a small batch leaves of them goes on more rounds, each with an earlier
  // turn for whatever ended up on top.
  int32_t steps = 0;
  Turns turns = Turns::kLargest;
};
inline constexpr Packing kQuickPacking{.batch_size = 1024, .summary_size = 256};

// Linear in the storages, since they are packed in batches.
Arena PackArena(const Graph& graph, const Lifetimes& lifetimes, Bytes alignment,
                const Packing& packing);

// In large batches, and with each kind of turns until the arena is no larger than `enough`.
Arena PackTightly(const Graph& graph, const Lifetimes& lifetimes, Bytes alignment, Bytes enough);

}  // namespace dovetail::internal::streams
