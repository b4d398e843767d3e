// Plans a training step's order, buckets, streams and addresses under one memory limit.

#include "dovetail/passes/pipeline.h"

#include <iostream>

#include "dovetail/io/graph_file.h"

int main() {
  const auto graph = dovetail::ReadGraph("examples/graphs/tiny-llama.fsdp8.backward.json.gz");
  if (!graph.ok()) {
    std::cerr << graph.status() << '\n';
    return 1;
  }

  dovetail::PipelineOptions options;
  options.memory_limit = dovetail::GiB(4);
  options.observer = [](const dovetail::Stage& stage) {
    std::cout << stage.report.name << ": " << FormatTime(stage.report.score->step) << " simulated, "
              << FormatBytes(stage.report.memory) << '\n';
    return absl::OkStatus();
  };
  const absl::StatusOr<dovetail::PipelineResult> result = dovetail::RunPipeline(
      *graph, {dovetail::ReorderPass(), dovetail::SchedulePass(), dovetail::StreamsPass()},
      options);
  if (!result.ok()) {
    std::cerr << result.status() << '\n';
    return 1;
  }

  for (const dovetail::Step& step : result->program.steps) {
    if (step.kind != dovetail::StepKind::kStart) continue;
    std::cout << "stream " << step.stream << " starts";
    for (const auto& member : result->program.transfer(step).members) {
      std::cout << ' ' << graph->name(member.node);
    }
    std::cout << '\n';
  }
}
