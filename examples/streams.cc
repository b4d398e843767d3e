// Spreads two branches over streams, and prints what a code generator would emit.

#include "dovetail/passes/streams.h"

#include <iostream>
#include <utility>

#include "dovetail/ir/graph_builder.h"
#include "dovetail/passes/buffer_reuse.h"

using namespace dovetail;  // NOLINT(google-build-using-namespace)

int main() {
  GraphBuilder builder({.sync_time = Microseconds(1)});
  const auto kernel = [&](const char* name, int microseconds, std::vector<ValueId> reads) {
    return builder.result(builder.AddOp({.name = name,
                                         .time = Microseconds(microseconds),
                                         .occupancy = 25,
                                         .reads = std::move(reads),
                                         .results = {{.bytes = KiB(64)}}}));
  };
  const ValueId stem = kernel("stem", 10, {builder.AddInput({.bytes = KiB(64)})});
  const ValueId wide = kernel("conv5", 40, {stem});
  const ValueId narrow = kernel("conv3", 30, {stem});
  const ValueId sum = kernel("add", 5, {wide, narrow});
  builder.AddOutput(sum);
  const absl::StatusOr<Graph> graph = std::move(builder).Build();
  if (!graph.ok()) return 1;

  const absl::StatusOr<StreamResult> result = AssignStreams(*graph, {.streams = 4});
  if (!result.ok()) return 1;
  const absl::StatusOr<Program> program = Lower(*graph, result->plan);
  if (!program.ok()) return 1;
  for (const Step& step : program->steps) {
    const auto emit = [&](const char* call, const auto& argument) {
      std::cout << call << "(stream" << step.stream << ", " << argument << ");\n";
    };
    if (step.kind == StepKind::kOp) emit("launch", graph->name(step.node));
    if (step.kind == StepKind::kRecord) emit("record", step.event);
    if (step.kind == StepKind::kWaitEvent) emit("wait", step.event);
  }
  std::cout << "simulated: " << FormatTime(result->before.step) << " on one stream, "
            << FormatTime(result->after.step) << " on " << result->streams << '\n';

  // A host with an allocator of its own asks instead of using the plan's offsets.
  const absl::StatusOr<BufferReuse> reuse = BufferReuse::Analyze(*graph, result->plan);
  if (!reuse.ok()) return 1;
  const bool safe = reuse->MayReuse(graph->location(stem).storage, graph->location(sum).storage);
  std::cout << "add may reuse the bytes of stem: " << (safe ? "yes" : "no") << '\n';
  return safe ? 0 : 1;
}
