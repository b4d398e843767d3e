// Builds a graph through the API, schedules it, and walks the result as a compiler would.

#include "dovetail/passes/schedule.h"

#include <iostream>

#include "dovetail/ir/graph_builder.h"

namespace dt = dovetail;

int main() {
  const dt::Curve cost{{{dt::Bytes(0), dt::Microseconds(10)}, {dt::MiB(4), dt::Microseconds(50)}}};
  const auto all_gather = dt::CollectiveKind::kAllGather;

  dt::GraphBuilder builder;
  auto dp = builder.AddGroup({.ranks = {0, 1, 2, 3}, .costs = {{all_gather, cost}}});
  auto shard = builder.AddInput({.bytes = dt::MiB(1)});
  auto x = builder.AddInput({.bytes = dt::KiB(4)});
  auto gather = builder.AddCollective({.name = "gather",
                                       .kind = all_gather,
                                       .group = dp,
                                       .bytes = dt::MiB(4),
                                       .reads = {shard},
                                       .results = {{.bytes = dt::MiB(4)}}});
  builder.AddWait({.name = "wait", .waits_for = gather});
  builder.AddOp({.name = "norm", .time = dt::Microseconds(30), .writes = {x}});
  builder.AddOp({.name = "mm", .time = dt::Microseconds(70), .reads = {x, builder.result(gather)}});

  // value() ends the program on an error; a real host would check each status.
  dt::Graph graph = std::move(builder).Build().value();
  dt::ScheduleResult result = dt::Schedule(graph, {.memory_limit = dt::GiB(70)}).value();
  dt::Program program = dt::Lower(graph, result.plan).value();
  for (const dt::Step& step : program.steps) {
    if (step.node.valid()) std::cout << graph.name(step.node) << '\n';  // gather, norm, wait, mm
  }

  std::cout << "simulated step: " << dt::FormatTime(result.before.step) << " -> "
            << dt::FormatTime(result.after.step) << '\n';
  return result.after.step == dt::Microseconds(120) ? 0 : 1;
}
