// Runs a launch program as a GPU would: a thread for each stream and for each group's queue, real
// bytes in one arena, and nothing between the threads but the program's events and transfers.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "dovetail/analysis/program.h"
#include "dovetail/ir/graph.h"

namespace dovetail {

struct ExecutorOptions {
  uint64_t seed = 0;  // Of the delays before and inside each node.
  // Forces one interleaving: `held` runs only after `overtaker`, which must not wait for it.
  NodeId held{};
  NodeId overtaker{};
};

struct Execution {
  // A hash of what each node read, and of what each output and resident input holds at the end.
  std::map<std::string, uint64_t> seen{};
  std::vector<NodeId> starts{};  // The collectives, as they really started.
};

// The program has no buckets. Buffers without an offset get memory of their own.
Execution Execute(const Graph& graph, const Program& program, const ExecutorOptions& options = {});

}  // namespace dovetail
