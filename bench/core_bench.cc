// Building and simulating.

#include "benchmark/benchmark.h"
#include "dovetail/analysis/simulate.h"
#include "workloads.h"

namespace dovetail {
namespace {

void Build(benchmark::State& state, Graph (*make)(int)) {
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(make(static_cast<int>(state.range(0))));
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK_CAPTURE(Build, training, TrainingGraph)
    ->RangeMultiplier(10)
    ->Range(10'000, 1'000'000)
    ->Unit(benchmark::kMillisecond);

void ReadRealGraph(benchmark::State& state) {
  for ([[maybe_unused]] auto _ : state)
    benchmark::DoNotOptimize(RealGraph("llama3-70b.fsdp32-tp8.backward"));
}
BENCHMARK(ReadRealGraph)->Unit(benchmark::kMillisecond);

void SimulateListedOrder(benchmark::State& state, const Graph& graph) {
  const Plan plan = ListedOrder(graph);
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(Checked(Simulate(graph, plan)));
  state.SetItemsProcessed(state.iterations() * graph.nodes().size());
}

void SimulateReal(benchmark::State& state) {
  SimulateListedOrder(state, RealGraph("llama3-70b.fsdp32-tp8.backward"));
}
BENCHMARK(SimulateReal)->Unit(benchmark::kMillisecond);

void SimulateTraining(benchmark::State& state) {
  SimulateListedOrder(state, TrainingGraph(static_cast<int>(state.range(0))));
}
BENCHMARK(SimulateTraining)
    ->RangeMultiplier(10)
    ->Range(10'000, 1'000'000)
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace dovetail
