// The time and size of a picture as graphs grow tenfold.

#include "benchmark/benchmark.h"
#include "dovetail/passes/streams.h"
#include "dovetail/render/pictures.h"
#include "workloads.h"

namespace dovetail {
namespace {

void Svg(benchmark::State& state) {
  const Graph graph = TrainingGraph(state.range(0));
  const Plan plan = Checked(AssignStreams(graph)).plan;
  size_t size = 0;
  for ([[maybe_unused]] const auto _ : state) size = Checked(RenderSvg(graph, plan)).size();
  state.counters["bytes"] = static_cast<double>(size);
}

BENCHMARK(Svg)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace dovetail
