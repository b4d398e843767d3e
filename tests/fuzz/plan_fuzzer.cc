#include "dovetail/analysis/simulate.h"
#include "dovetail/io/graph_file.h"
#include "dovetail/io/plan_file.h"
#include "fuzz/fuzz.h"

namespace dovetail {

// Short names, so that a mutation often makes another one.
constexpr std::string_view kGraph = R"({"format": "dovetail.graph", "version": 1, "sync_ns": 1,
 "groups": [{"name": "g", "ranks": [0, 1], "costs": {"all_reduce": [[0, 5], [100, 20]]}}],
 "inputs": [{"name": "x", "bytes": 100}],
 "nodes": [
  {"name": "a", "kind": "collective", "collective": "all_reduce", "group": "g", "bytes": 100,
   "reads": ["x"], "results": [{"name": "u", "bytes": 100}]},
  {"name": "b", "kind": "collective", "collective": "all_reduce", "group": "g", "bytes": 100,
   "reads": ["x"], "results": [{"name": "v", "bytes": 100}]},
  {"name": "c", "kind": "wait", "waits_for": "a"},
  {"name": "d", "kind": "wait", "waits_for": "b"},
  {"name": "e", "kind": "op", "time_ns": 7, "occupancy": 50, "workspace_bytes": 9, "reads": ["u"]},
  {"name": "f", "kind": "op", "time_ns": 9, "occupancy": 50, "reads": ["v"],
   "results": [{"name": "w", "bytes": 300}]}]})";

void Fuzz(std::string_view input) {
  static const Graph graph = RequireOk(ParseGraph(kGraph));
  const absl::StatusOr<Plan> plan = ParsePlan(input, graph);
  if (!Succeeded(plan)) return;
  const std::string text = RequireOk(SerializePlan(graph, *plan));
  const Plan copy = RequireOk(ParsePlan(text, graph));
  Require(RequireOk(SerializePlan(graph, copy)) == text, "a plan reads back");
  Succeeded(Simulate(graph, *plan));
}

}  // namespace dovetail
