// Contracts the light ops that a compiler would fuse, so that no plan can put a wait between them.
//
//   mm; add; relu; mm     becomes     mm; {add, relu}; mm

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "ir/containers.h"

namespace dovetail::internal {

// What fusion needs to know of a node, beyond the graph.
struct FusionHint {
  bool fusible = false;
  std::vector<Bytes> touched{};  // For each of an op's reads, how much of it.
};

struct FusedGraph {
  // Each op's `bytes_moved` counts only what enters or leaves it. Each node has the tag of its
  // last member.
  Graph graph{};
  IdVector<NodeId, std::vector<NodeId>> members{};  // The old nodes, in their listed order.
};

// Expects a graph without aliases, whose fusible ops have no effects. O((n + e) log n).
absl::StatusOr<FusedGraph> Fuse(const Graph& graph, const IdVector<NodeId, FusionHint>& hints);

}  // namespace dovetail::internal
