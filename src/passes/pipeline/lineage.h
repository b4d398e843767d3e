// A graph that plans have been applied to, with the way back to the one that the host built.

#pragma once

#include <vector>

#include "absl/status/status.h"
#include "dovetail/analysis/apply_plan.h"
#include "dovetail/analysis/program.h"

namespace dovetail::internal {

// Whatever later passes do with `current`, it can be said in the host's terms: its buckets join no
// other, and its dependencies imply the host's.
struct Lineage {
  explicit Lineage(const Graph& graph);

  // `plan` is a plan of `current.graph`. Fails as ApplyPlan() does.
  absl::Status Apply(const Plan& plan);

  Graph host;
  AppliedPlan current;  // Its origins are in `host`.
};

// A program of `lineage.current.graph` in the host's ids, with its packs, buckets and unpacks as
// Lower() gives them.
Program HostProgram(const Lineage& lineage, const Program& program);

// The plan that has a program's order and buckets.
Plan OrderAndBuckets(const Program& program);

}  // namespace dovetail::internal
