// Pictures of a graph under a plan. Each is the whole text of a file.
//
//   absl::StatusOr<std::string> svg = RenderSvg(graph, plan, {.memory_limit = GiB(70)});
//
// Names stay text whatever bytes they hold: what is not UTF-8, or not printable, becomes U+FFFD.
// What a picture looks like may change between releases.

#pragma once

#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

struct SvgOptions {
  std::optional<Bytes> memory_limit{};  // Drawn as a line over the memory curve.
};

// The listed order above the plan, on one time axis, with exposed communication marked; a plan that
// changes nothing is drawn once. Self-contained, and its size does not grow with the graph. Fails
// as Simulate() does, or with kInvalidArgument on a negative limit.
absl::StatusOr<std::string> RenderSvg(const Graph& graph, const Plan& plan,
                                      const SvgOptions& options = {});

// JSON for Perfetto or chrome://tracing: a lane for each stream and group, arrows for transfers and
// syncs, and a memory counter. Fails as Simulate() does.
absl::StatusOr<std::string> RenderChromeTrace(const Graph& graph, const Plan& plan);

// The dependencies, buckets and syncs, for Graphviz. Needs no costs. Fails as Verify() does, or
// with kInvalidArgument on a graph of over 2,000 nodes, which nobody could read.
absl::StatusOr<std::string> RenderDot(const Graph& graph, const Plan& plan);

}  // namespace dovetail
