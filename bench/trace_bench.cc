// Reads and analyses a Kineto trace of 1 GB. Run it alone for its memory figure, which is the
// peak of the whole process.

#include <sys/resource.h>

#include <cstdint>
#include <fstream>
#include <string>

#include "benchmark/benchmark.h"
#include "dovetail/trace/measured_overlap.h"
#include "fmt/format.h"
#include "testing/temp_dir.h"
#include "workloads.h"

namespace dovetail {
namespace {

constexpr int64_t kTraceBytes = 1'000'000'000;

// The events of one op, laid out as PyTorch 2 writes them: two host calls, a launch, its two flow
// events and a kernel. Every hundredth kernel is NCCL's.
std::string EventsOfOp(int64_t op) {
  const bool nccl = op % 100 == 99;
  return fmt::format(R"json(
  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::linear", "pid": 2910249, "tid": 2910249,
    "ts": {0}.655, "dur": 36.777,
    "args": {{
      "External id": {1},"Record function id": {1}, "Sequence number": {1}, "Ev Idx": {1}
    }}
  }},
  {{
    "ph": "X", "cat": "cpu_op", "name": "aten::addmm", "pid": 2910249, "tid": 2910249,
    "ts": {0}.901, "dur": 30.112,
    "args": {{
      "External id": {2},"Record function id": {2}, "Ev Idx": {2}
    }}
  }},
  {{
    "ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 2910249, "tid": 2910249,
    "ts": {3}.392, "dur": 9.577,
    "args": {{
      "External id": {2}, "cbid": 211, "correlation": {1}
    }}
  }},
  {{
    "ph": "s", "id": {1}, "pid": 2910249, "tid": 2910249, "ts": {3}.392,
    "cat": "ac2g", "name": "ac2g"
  }},
  {{
    "ph": "X", "cat": "kernel", "name": "{5}", "pid": 0, "tid": {6},
    "ts": {4}.183, "dur": {7}.407,
    "args": {{
      "External id": {2}, "queued": 0, "device": 0, "context": 1, "stream": {6}, "correlation": {1},
      "registers per thread": 40, "shared memory": 400, "blocks per SM": 4.740741,
      "warps per SM": 75.851852, "grid": [512, 1, 1], "block": [512, 1, 1],
      "est. achieved occupancy %": 75
    }}
  }},
  {{
    "ph": "f", "id": {1}, "pid": 0, "tid": {6}, "ts": {4}.183,
    "cat": "ac2g", "name": "ac2g", "bp": "e"
  }},)json",
                     4458676522690 + 40 * op, 2 * op + 1, 2 * op + 2, 4458676522700 + 40 * op,
                     4458676522720 + 40 * op,
                     nccl ? "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*, unsigned long)"
                          : "sm80_xmma_gemm_f32f32_tf32f32_f32_tn_n_tilesize128x128x16_stage4",
                     nccl ? 40 : 7, nccl ? 900 : 31);
}

// Returns the number of ops.
int64_t WriteTrace(const std::string& path) {
  std::ofstream file(path);
  file << R"({"schemaVersion": 1, "traceEvents": [)";
  int64_t ops = 0;
  for (int64_t written = 0; written < kTraceBytes; ++ops) {
    const std::string events = EventsOfOp(ops);
    file << events;
    written += static_cast<int64_t>(events.size());
  }
  file << R"({"ph": "i", "name": "Record Window End"}]})";
  return ops;
}

void AnalyzeGigabyteKinetoTrace(benchmark::State& state) {
  const TempDir dir;
  const int64_t ops = WriteTrace(dir.Path("trace.json"));
  for ([[maybe_unused]] auto iteration : state) {
    const MeasuredOverlap overlap =
        AnalyzeKinetoTrace(Checked(ReadKinetoTrace(dir.Path("trace.json"))));
    if (overlap.total.compute_kernels + overlap.total.nccl_kernels != ops) {
      state.SkipWithError("kernels are missing");
    }
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  state.counters["events"] = static_cast<double>(6 * ops);
  state.counters["peak_MB"] = static_cast<double>(usage.ru_maxrss) * 1024 / 1e6;
  state.SetBytesProcessed(kTraceBytes);
}
BENCHMARK(AnalyzeGigabyteKinetoTrace)->Iterations(1)->Unit(benchmark::kSecond);

}  // namespace
}  // namespace dovetail
