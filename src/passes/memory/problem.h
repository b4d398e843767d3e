// All that peak memory depends on, in flat arrays. Aliases, workspaces, donated inputs and
// collectives are resolved here once, so that no solver knows of them.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "dovetail/ir/graph.h"
#include "ir/containers.h"

namespace dovetail::internal::memory {

using Order = std::vector<int32_t>;

// Nodes are numbered in a legal order, and every list is sorted. A node's *level* is the memory in
// use while it runs: what was live before it, plus its spike.
struct Problem {
  int64_t base = 0;            // Live before the first node.
  std::vector<int64_t> spike;  // What a node allocates.
  std::vector<int64_t> net;    // That, less what it frees in every order.
  Lists<int32_t> predecessors;
  Lists<int32_t> successors;

  // A shared storage is freed by whichever of its holders, two or more, runs last.
  std::vector<int64_t> shared_bytes;
  Lists<int32_t> holders;  // By shared storage.
  Lists<int32_t> held;     // By node.

  int32_t size() const { return Count(spike); }
  // The steps that one pass over it takes.
  int64_t extent() const { return size() + predecessors.item_count() + holders.item_count(); }

  // To make one: fill in the nodes, add the storages that they free, then Link().
  void FreeAfter(absl::Span<const int32_t> nodes, int64_t bytes);
  void Link();
};

// Keeps the graph's numbering.
Problem ProblemOf(const Graph& graph, bool keep_collective_order);

// The memory in use before unused donated inputs are freed, which no order can change.
int64_t InputBytes(const Graph& graph);

Order Listed(int32_t size);
std::vector<int64_t> Levels(const Problem& problem, const Order& order);  // By place in the order.
int64_t Peak(const Problem& problem, const Order& order);

// A path with the most nodes, from first to last.
Order LongestPath(const Problem& problem);

inline constexpr int32_t kDone = -1;     // The node has run before the new problem begins.
inline constexpr int32_t kPending = -2;  // It runs after that has ended.

// Makes one node of the nodes that share a `group`, which run in a row, by rising number. Groups
// must be numbered from 0 to `count` in a legal order.
Problem Regroup(const Problem& problem, absl::Span<const int32_t> group, int32_t count);

// The problem of ordering the nodes from place `begin` up to `end`, numbered as they stand there.
Problem Window(const Problem& problem, const Order& order, int32_t begin, int32_t end);

// Puts the nodes from place `begin` on in the order that was found for their Window().
void Rearrange(Order& order, int32_t begin, const Order& window_order);

}  // namespace dovetail::internal::memory
