// How short a step could be at best, to set beside what a pass achieved.
//
//   absl::StatusOr<Nanoseconds> bound = StepBound(graph);
//   const bool optimal = score.step == *bound;

#pragma once

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"

namespace dovetail {

// No legal plan on one stream has a shorter step, whatever its order, buckets and memory.
//
// The stream, each queue and each link can do one thing at a time, and each piece of work on them
// has a longest path before and after it. This is the longest that any of them needs even if it
// may interrupt its work, with every collective at the lowest cost that any bucket could give it.
// O((n + e) log n). Fails as Simulate() does on the listed order.
absl::StatusOr<Nanoseconds> StepBound(const Graph& graph);

}  // namespace dovetail
