// AssignStreams() and the pictures as graphs grow tenfold.

#include "benchmark/benchmark.h"
#include "dovetail/passes/streams.h"
#include "dovetail/render/pictures.h"
#include "workloads.h"

namespace dovetail {
namespace {

using Shape = Graph (*)(int nodes);

void TenfoldSizes(benchmark::internal::Benchmark* benchmark) {
  benchmark->RangeMultiplier(10)->Range(1000, 1'000'000)->Unit(benchmark::kMillisecond);
}

void Measure(benchmark::State& state, const Graph& graph, const StreamOptions& options) {
  StreamResult result;
  for ([[maybe_unused]] const auto _ : state) result = Checked(AssignStreams(graph, options));
  state.counters["simulated_speedup"] = static_cast<double>(result.before.step.count()) /
                                        static_cast<double>(result.after.step.count());
  state.counters["syncs"] = result.after.syncs;
  state.counters["arena"] = static_cast<double>(result.after.arena->count());
}

void Streams(benchmark::State& state, Shape shape) { Measure(state, shape(state.range(0)), {}); }

// With a tenth more memory than one stream takes.
void StreamsWithinLimit(benchmark::State& state, Shape shape) {
  const Graph graph = shape(state.range(0));
  const Bytes serial = Checked(AssignStreams(graph, {.streams = 1})).memory;
  Measure(state, graph, {.memory_limit = serial + serial / 10});
}

void Svg(benchmark::State& state) {
  const Graph graph = TrainingGraph(state.range(0));
  const Plan plan = Checked(AssignStreams(graph)).plan;
  size_t size = 0;
  for ([[maybe_unused]] const auto _ : state) size = Checked(RenderSvg(graph, plan)).size();
  state.counters["bytes"] = static_cast<double>(size);
}

BENCHMARK_CAPTURE(Streams, chain, ChainGraph)->Apply(TenfoldSizes);
BENCHMARK_CAPTURE(Streams, fan, FanGraph)->Apply(TenfoldSizes);
BENCHMARK_CAPTURE(Streams, training, TrainingGraph)->Apply(TenfoldSizes);
BENCHMARK_CAPTURE(StreamsWithinLimit, fan, FanGraph)->Apply(TenfoldSizes);
BENCHMARK_CAPTURE(StreamsWithinLimit, training, TrainingGraph)->Apply(TenfoldSizes);
BENCHMARK(Svg)->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace dovetail
