// A plan says how to run a graph: in what order, in which buckets, on which streams and at which
// addresses. Passes make plans, Verify() checks them and Lower() spells them out.
//
//   Plan plan = ListedOrder(graph);
//   plan.buckets = {{reduce_a, reduce_b}};

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dovetail/ir/graph.h"
#include "dovetail/ir/ids.h"
#include "dovetail/ir/units.h"

namespace dovetail {

inline constexpr Bytes kArenaAlignment{256};

// Records `event` right after one node, and waits for it right before a node on another stream.
// An event may be recorded again only after the waits for its last record.
struct Sync {
  NodeId after{};
  NodeId before{};
  int event = 0;
  std::string meta{};  // JSON text, kept and never read.
};

// Where a storage lies in the arena: at a multiple of kArenaAlignment.
struct StorageOffset {
  StorageId storage{};
  Bytes offset{};
};

struct Plan {
  std::vector<NodeId> order{};  // Every node once.
  // Each bucket is one transfer: two or more collectives, consecutive and in that sequence in
  // `order`. They share kind (all_gather, reduce_scatter or all_reduce), group, dtype and
  // reduction, and each has a wait.
  std::vector<std::vector<NodeId>> buckets{};

  // The next three need a plan without buckets; ApplyPlan() makes a graph that has none left.
  std::vector<int> streams{};  // By node index. Empty puts everything on stream 0.
  std::vector<Sync> syncs{};
  // If present, for every non-empty storage that a node makes.
  std::optional<std::vector<StorageOffset>> offsets{};

  std::string meta{};  // JSON text, kept and never read.
};

// The plan that changes nothing.
Plan ListedOrder(const Graph& graph);

// Whether the plan has streams, syncs or offsets.
inline bool UsesStreams(const Plan& plan) {
  return !plan.streams.empty() || !plan.syncs.empty() || plan.offsets.has_value();
}

}  // namespace dovetail
