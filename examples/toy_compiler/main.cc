// Compiles a small sharded model twice, runs it, and checks that its results have not changed.

#include <iostream>
#include <random>
#include <utility>
#include <vector>

#include "compile.h"
#include "dovetail/passes/pipeline.h"
#include "ir.h"
#include "runtime.h"

namespace toy {
namespace {

constexpr int kWidth = 64;

// Four layers with sharded weights and a side branch each, and then a loop.
Function Model() {
  Function f;
  Ref x = f.Parameter(kWidth);
  const Ref mixer = f.Parameter(kWidth * kWidth);
  std::vector<Ref> outputs;
  for (int layer = 0; layer < 4; ++layer) {
    const Ref weight = f.AllGather(f.Parameter(kWidth * kWidth / kRanks));
    const Ref bias = f.AllGather(f.Parameter(kWidth / kRanks));
    outputs.push_back(f.AllReduce(f.MatMul(mixer, x)));
    x = f.Add(f.MatMul(weight, x), bias);
  }
  Function body;
  const Ref state = body.Parameter(kWidth);
  const Ref sum = body.Parameter(kWidth);
  body.Tuple({body.Add(state, sum), body.Add(sum, sum)});
  const Ref loop = f.Loop(f.Tuple({x, outputs[0]}), /*trips=*/3, std::move(body));
  outputs.push_back(f.AllReduce(f.Get(loop, 0)));
  outputs.push_back(f.AllReduce(f.Get(loop, 1)));
  f.Tuple(outputs);
  return f;
}

std::vector<Tensor> RandomArguments(const Function& function) {
  std::mt19937 random;  // NOLINT(bugprone-random-generator-seed): every run is the same.
  std::vector<Tensor> arguments;
  for (const Ref parameter : function.parameters) {
    for (std::vector<Word>& words : arguments.emplace_back()) {
      words.resize(function.words(parameter));
      for (Word& word : words) word = random();
    }
  }
  return arguments;
}

absl::Status CompileAndRun(const Function& function, const std::vector<dovetail::Pass>& passes) {
  const absl::StatusOr<dovetail::Graph> graph = BuildGraph(function);
  if (!graph.ok()) return graph.status();
  const absl::StatusOr<dovetail::PipelineResult> result =
      dovetail::RunPipeline(*graph, passes, {.memory_limit = dovetail::KiB(96)});
  if (!result.ok()) return result.status();
  for (const dovetail::StageReport& stage : result->stages) {
    std::cout << stage.name << ": " << FormatTime(stage.score->step) << " simulated, "
              << FormatBytes(stage.memory) << ", " << stage.score->transfers << " transfers\n";
  }

  const std::vector<Tensor> arguments = RandomArguments(function);
  if (Run(function, *graph, result->program, arguments) != Evaluate(function, arguments)) {
    return absl::InternalError("the results have changed");
  }
  std::cout << "the results are the same\n\n";
  return absl::OkStatus();
}

}  // namespace
}  // namespace toy

int main() {
  std::vector<dovetail::Pass> passes = {
      dovetail::ReorderPass(), {"sink-waits", toy::SinkWaits}, dovetail::SchedulePass()};
  // On one stream the toy's allocator places each buffer; on several, it provides one arena.
  absl::Status status = toy::CompileAndRun(toy::Model(), passes);
  passes.push_back(dovetail::StreamsPass({.streams = 2}));
  status.Update(toy::CompileAndRun(toy::Model(), passes));
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
