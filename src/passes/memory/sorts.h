// Greedy orders, each in O((n + e) log n). Ties go to the node that is listed first.

#pragma once

#include <cstdint>
#include <vector>

#include "dovetail/ir/graph.h"
#include "passes/memory/problem.h"

namespace dovetail::internal::memory {

// Least peak memory first. Of the ready nodes that set no new peak, runs the one that leaves least
// memory; if there is none, the one that allocates least.
Order LpmfOrder(const Problem& problem);

// Runs the ready node whose predecessors ran earliest: by the first of them, then the second...
Order BfsOrder(const Problem& problem);

// Visits nodes by ascending `weight`, and before each one its predecessors in the same way.
Order DfsOrder(const Problem& problem, const std::vector<int64_t>& weight);

// Runs the ready nodes that add no memory, lowest spike first, and otherwise the one that gives
// back most of its spike. No order of independent nodes is better (Liu, 1987).
Order SteepestFirstOrder(const Problem& problem);

// For each node, the size of the storages that it uses and makes.
std::vector<int64_t> BytesTouched(const Graph& graph);

}  // namespace dovetail::internal::memory
