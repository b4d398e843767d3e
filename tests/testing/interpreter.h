// Runs plans on real bytes, so that a test sees a wrong order as a wrong result.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "dovetail/analysis/apply_plan.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

// A hash of what each node saw, and of what each output and resident input holds at the end.
using Observations = std::map<std::string, uint64_t>;

// Walks the launch program on one stream. A transfer finishes late: it reads its inputs again and
// writes its results only at its earliest wait. Freed buffers lose their contents. Sizes must be
// small.
Observations Interpret(const Graph& graph, const Plan& plan);

// The same for the listed order of a graph that ApplyPlan() made from `source`.
Observations Interpret(const Graph& source, const AppliedPlan& applied);

}  // namespace dovetail
