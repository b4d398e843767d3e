// The overlap scheduler on real graphs. `step_ms` is simulated.

#include "benchmark/benchmark.h"
#include "dovetail/passes/schedule.h"
#include "workloads.h"

namespace dovetail {
namespace {

double InMilliseconds(Nanoseconds time) { return static_cast<double>(time.count()) / 1e6; }

void RunSchedule(benchmark::State& state, const Graph& graph, int effort) {
  ScheduleResult result;
  for ([[maybe_unused]] auto _ : state) result = Checked(Schedule(graph, {.effort = effort}));
  state.counters["input_ms"] = InMilliseconds(result.before.step);
  state.counters["step_ms"] = InMilliseconds(result.after.step);
  state.counters["bound_ms"] = InMilliseconds(result.bound);
}

void ScheduleReal(benchmark::State& state, const char* name) {
  RunSchedule(state, RealGraph(name), static_cast<int>(state.range(0)));
}
void AtThreeEfforts(benchmark::internal::Benchmark* benchmark) {
  benchmark->ArgName("effort")->Arg(0)->Arg(3)->Arg(9)->Unit(benchmark::kMillisecond);
}
BENCHMARK_CAPTURE(ScheduleReal, llama3_8b, "llama3-8b.fsdp128.step")->Apply(AtThreeEfforts);
BENCHMARK_CAPTURE(ScheduleReal, llama3_70b, "llama3-70b.fsdp32-tp8.backward")
    ->Apply(AtThreeEfforts);
BENCHMARK_CAPTURE(ScheduleReal, moe, "moe-16b.ep16-fsdp64.1f1b")->Apply(AtThreeEfforts);

}  // namespace
}  // namespace dovetail
