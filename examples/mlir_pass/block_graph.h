// Describes a block of MLIR to Dovetail.
//
// An async.execute around one mesh collective is that collective's start, and an async.await of it
// is a wait. Anything else, with all its regions, is one op. Memory is that of tensors.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "mlir/IR/Block.h"

namespace dovetail_mlir {

struct Machine {
  int64_t flops_per_ns = 1;
  int64_t memory_bytes_per_ns = 1;
  int64_t network_bytes_per_ns = 1;
  dovetail::Nanoseconds latency{};
};

struct BlockGraph {
  dovetail::Graph graph{};
  std::vector<mlir::Operation*> ops{};  // By tag. The terminator is not among them.
};

// Fails with kUnimplemented if the size of a tensor or a mesh is not known.
absl::StatusOr<BlockGraph> DescribeBlock(mlir::Block& block, const Machine& machine);

}  // namespace dovetail_mlir
