// Finds the order of a small graph that needs the least memory, and prints its timeline.

#include "dovetail/passes/reorder.h"

#include <iostream>
#include <utility>

#include "dovetail/analysis/memory_timeline.h"
#include "dovetail/ir/graph_builder.h"

using dovetail::MiB;

// Two large activations, each summed to a small one. As listed, both are live at once.
absl::StatusOr<dovetail::Graph> TwoBranches() {
  dovetail::GraphBuilder builder;
  const auto add = [&](const char* name, dovetail::ValueId read, dovetail::Bytes bytes) {
    const dovetail::Value result{.name = name, .bytes = bytes};
    return builder.result(builder.AddOp({.name = name, .reads = {read}, .results = {result}}));
  };
  const dovetail::ValueId x = builder.AddInput({.name = "x", .bytes = MiB(1)});
  const dovetail::ValueId a = add("a", x, MiB(64));
  const dovetail::ValueId b = add("b", x, MiB(96));
  builder.AddOutput(add("sum_a", a, MiB(1)));
  builder.AddOutput(add("sum_b", b, MiB(1)));
  return std::move(builder).Build();
}

absl::Status PrintLowestPeak(const dovetail::Graph& graph) {
  const absl::StatusOr<dovetail::ReorderResult> result = dovetail::ReorderForMemory(graph);
  if (!result.ok()) return result.status();
  std::cout << "peak " << FormatBytes(result->before) << " -> " << FormatBytes(result->peak)
            << ", and no order is under " << FormatBytes(result->bound) << '\n';

  const absl::StatusOr<dovetail::MemoryTimeline> memory = ProfileMemory(graph, result->plan);
  if (!memory.ok()) return memory.status();
  for (size_t i = 0; i < memory->live.size(); ++i) {
    std::cout << graph.name(result->plan.order[i]) << '\t' << FormatBytes(memory->live[i]) << '\n';
  }
  return absl::OkStatus();
}

int main() {
  const absl::StatusOr<dovetail::Graph> graph = TwoBranches();
  const absl::Status status = graph.ok() ? PrintLowestPeak(*graph) : graph.status();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
