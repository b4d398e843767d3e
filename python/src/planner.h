// Takes a graph from Python node by node, and fuses, prices and schedules it.
//
// Nodes, values and groups are each numbered from 0 as they are added. Every value is a whole
// storage: Python resolves views.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "costs.h"
#include "dovetail/ir/graph_builder.h"
#include "dovetail/passes/schedule.h"
#include "fusion.h"

namespace dovetail::internal {

struct PlanRequest {
  // The limit is the lowest peak that ReorderForMemory() finds, plus both of these.
  Bytes headroom{};
  int64_t headroom_per_million = 0;
  ScheduleOptions schedule{};
  std::string dump_prefix{};  // Of the files to write, if any.
};

struct Planned {
  ScheduleResult result{};  // Of the fused graph.
  // The same plan, in the nodes that were added.
  std::vector<int> order{};
  std::vector<std::vector<int>> buckets{};
};

class Planner {
 public:
  void AddGroup(std::vector<int> ranks, Bucketing bucketing);
  void AddInput(Value input) { builder_.AddInput(std::move(input)); }
  void AddOp(Op op, FusionHint hint, std::optional<Nanoseconds> time);
  void AddCollective(Collective collective, bool blocking);
  void AddWait(Wait wait);
  void AddOutput(ValueId value) { builder_.AddOutput(value); }

  absl::StatusOr<Planned> Plan(const Costs& costs, PlanRequest request) &&;

 private:
  GraphBuilder builder_;
  int groups_ = 0;
  IdVector<NodeId, FusionHint> hints_;
  DeclaredCosts declared_;
};

}  // namespace dovetail::internal
