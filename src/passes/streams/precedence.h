// What must run before what, how urgent each node is, and the sequence in which to place them.

#pragma once

#include <vector>

#include "absl/types/span.h"
#include "dovetail/ir/graph.h"
#include "ir/containers.h"

namespace dovetail::internal::streams {

// An ordering on top of the graph's own.
struct Edge {
  NodeId from{};
  NodeId to{};
};

// Chains the collectives in their listed order.
void AddCollectiveOrder(const Graph& graph, std::vector<Edge>& edges);

// What the scheduler needs to know of a node.
struct Task {
  Nanoseconds time{};       // On its stream: an op's time, or a collective's launch.
  Nanoseconds transfer{};   // Of a collective.
  Nanoseconds remaining{};  // The longest path from its beginning to the graph's exit.
  int occupancy = 0;        // 0 if it takes no room on the device.
  GroupId group{};          // Of a collective.
  NodeId stalls_for{};      // The collective, if this is its first wait.
  bool weightless = false;  // Takes no time, makes no storage and cannot stall: a view.
  bool prologue = false;    // Weightless, like all before it: a view of an input.
  bool critical = false;    // On the one longest path that stream 0 runs.
  bool feeds_critical = false;
};

struct Precedence {
  std::vector<NodeId> order{};  // Keeps every edge.
  Lists<NodeId> predecessors{};
  Lists<NodeId> successors{};
  IdVector<NodeId, Task> tasks{};
};

// `order` must keep the extra edges too, and every collective must have a cost.
Precedence MakePrecedence(const Graph& graph, std::vector<NodeId> order,
                          absl::Span<const Edge> extra_edges);

enum class Sequencing {
  kGivenOrder,    // Keeps the prefetching that an earlier pass chose.
  kUrgentBegins,  // First the node that must begin soonest: the longest remaining path.
  kUrgentEnds,    // First the node that must end soonest.
  kUrgentChains,  // As kUrgentBegins, but a chain without branches stays in one piece.
};

// Every node once, in a legal order. The nodes of one run share a stream.
Lists<NodeId> SequenceRuns(const Precedence& precedence, Sequencing sequencing);

}  // namespace dovetail::internal::streams
