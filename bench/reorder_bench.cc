#include "benchmark/benchmark.h"
#include "dovetail/analysis/apply_plan.h"
#include "dovetail/passes/reorder.h"
#include "workloads.h"

namespace dovetail {
namespace {

void Measure(benchmark::State& state, const Graph& graph, const ReorderOptions& options = {}) {
  ReorderResult result;
  while (state.KeepRunning()) result = Checked(ReorderForMemory(graph, options));
  const auto peak = static_cast<double>(result.peak.count());
  state.counters["nodes"] = graph.nodes().size();
  state.counters["peak/before"] = peak / static_cast<double>(result.before.count());
  state.counters["peak/bound"] = peak / static_cast<double>(result.bound.count());
}

Graph Shuffled(const Graph& graph) {
  return Checked(ApplyPlan(graph, RandomOrder(graph, /*seed=*/1))).graph;
}

void ReorderReal(benchmark::State& state, const char* name) { Measure(state, RealGraph(name)); }

void ReorderRealShuffled(benchmark::State& state, const char* name) {
  Measure(state, Shuffled(RealGraph(name)));
}

void ReorderShuffledTraining(benchmark::State& state) {
  Measure(state, Shuffled(TrainingGraph(static_cast<int>(state.range()))));
}

// Every branch is ready at once, which takes a sort that scans its ready nodes quadratic time.
void ReorderFanBySort(benchmark::State& state, ReorderMethod method) {
  Measure(state, FanGraph(static_cast<int>(state.range())), {.method = method});
}

void InMilliseconds(benchmark::internal::Benchmark* run) { run->Unit(benchmark::kMillisecond); }

void Sizes(benchmark::internal::Benchmark* run) {
  run->RangeMultiplier(10)->Range(10'000, 1'000'000)->Apply(InMilliseconds);
}

BENCHMARK_CAPTURE(ReorderReal, hrnet, "hrnet_w18.inference")->Apply(InMilliseconds);
BENCHMARK_CAPTURE(ReorderReal, t5, "t5-base.single.step")->Apply(InMilliseconds);
BENCHMARK_CAPTURE(ReorderReal, llama8b, "llama3-8b.fsdp128.step")->Apply(InMilliseconds);
BENCHMARK_CAPTURE(ReorderReal, moe, "moe-16b.ep16-fsdp64.1f1b")->Apply(InMilliseconds);
BENCHMARK_CAPTURE(ReorderReal, llama70b, "llama3-70b.fsdp32-tp8.backward")->Apply(InMilliseconds);
BENCHMARK_CAPTURE(ReorderRealShuffled, llama70b, "llama3-70b.fsdp32-tp8.backward")
    ->Apply(InMilliseconds);

BENCHMARK(ReorderShuffledTraining)->Apply(Sizes);

BENCHMARK_CAPTURE(ReorderFanBySort, lpmf, ReorderMethod::kLpmf)->Apply(Sizes);
BENCHMARK_CAPTURE(ReorderFanBySort, bfs, ReorderMethod::kBfs)->Apply(Sizes);
BENCHMARK_CAPTURE(ReorderFanBySort, dfs, ReorderMethod::kDfs)->Apply(Sizes);

}  // namespace
}  // namespace dovetail
