// Reading and simulating.

#include "benchmark/benchmark.h"
#include "dovetail/analysis/simulate.h"
#include "workloads.h"

namespace dovetail {
namespace {

void ReadRealGraph(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(RealGraph("llama3-70b.fsdp32-tp8.backward"));
}
BENCHMARK(ReadRealGraph)->Unit(benchmark::kMillisecond);

void SimulateReal(benchmark::State& state) {
  const Graph graph = RealGraph("llama3-70b.fsdp32-tp8.backward");
  const Plan plan = ListedOrder(graph);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(Checked(Simulate(graph, plan)));
}
BENCHMARK(SimulateReal)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace dovetail
