// How long one estimate takes, and the work around it. bench/nccl has the model's accuracy.

#include <numeric>
#include <vector>

#include "benchmark/benchmark.h"
#include "dovetail/cost/nccl_model.h"
#include "workloads.h"

namespace dovetail {
namespace {

std::vector<int> FirstRanks(int count) {
  std::vector<int> ranks(count);
  std::iota(ranks.begin(), ranks.end(), 0);
  return ranks;
}

// An all-reduce across nodes has the most algorithms to choose from.
void NcclEstimate(benchmark::State& state, bool calibrated) {
  NcclModel model = Checked(NcclModel::Create(Checked(PresetCluster("h100:16")), FirstRanks(128)));
  std::vector<Measurement> sweep;
  for (Bytes size(8); size <= GiB(16); size = size * 2) {
    const Nanoseconds time = model.Estimate(CollectiveKind::kAllReduce, size).time;
    sweep.push_back({CollectiveKind::kAllReduce, size, time});
  }
  if (calibrated && !model.Calibrate(sweep).ok()) state.SkipWithError("cannot calibrate");
  size_t next = 0;
  for ([[maybe_unused]] auto iteration : state) {
    const Bytes size = sweep[next++ % sweep.size()].bytes * 3;
    benchmark::DoNotOptimize(model.Estimate(CollectiveKind::kAllReduce, size));
  }
}
BENCHMARK_CAPTURE(NcclEstimate, model, false);
BENCHMARK_CAPTURE(NcclEstimate, calibrated, true);

void NcclModelCreate(benchmark::State& state) {
  const std::vector<int> ranks = FirstRanks(static_cast<int>(state.range(0)));
  const Cluster cluster = Checked(PresetCluster("h100", ranks.back() + 1));
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(NcclModel::Create(cluster, ranks));
  }
}
BENCHMARK(NcclModelCreate)->Arg(128)->Arg(16384)->Unit(benchmark::kMicrosecond);

}  // namespace
}  // namespace dovetail
