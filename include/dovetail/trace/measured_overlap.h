// The overlap that a run achieved: when NCCL's kernels ran, and what ran beside them.
//
//   MeasuredOverlap overlap = AnalyzeKinetoTrace(*ReadKinetoTrace("rank0.pt.trace.json"));
//   overlap.total.exposed;  // Only NCCL was running.
//   overlap.total.idle;     // Nothing was.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dovetail/ir/units.h"
#include "dovetail/trace/read_trace.h"

namespace dovetail {

// Of some kernels, copies and memsets. Times count once across streams.
struct DeviceActivity {
  int compute_kernels = 0;  // Every kernel that has no "nccl" in its name.
  int nccl_kernels = 0;
  Nanoseconds span{};  // From the first start to the last end.
  Nanoseconds idle{};  // The part of the span in which none of them ran.
  Nanoseconds compute{};
  Nanoseconds nccl{};
  Nanoseconds exposed{};  // The part of `nccl` with no compute kernel beside it.
  // Compute kernels whose names say that they communicate, such as multimem all-reduces.
  int other_communication_kernels = 0;
  Nanoseconds other_communication{};
};

// One NCCL kernel. What the trace does not say is left empty.
struct MeasuredCollective {
  std::string kernel{};      // Without its arguments. It need not tell the kind.
  std::string host_op{};     // The call that launched it, such as "nccl:all_reduce".
  std::string collective{};  // PyTorch's word, such as "allreduce".
  std::string group{};
  std::optional<int> group_size{};
  std::optional<Bytes> in_bytes{};
  std::optional<Bytes> out_bytes{};
  std::optional<int64_t> stream{};
  Nanoseconds start{};  // Since the first start on the device.
  Nanoseconds time{};   // Includes waiting for the other ranks.
  Nanoseconds exposed{};
};

struct MeasuredStep {
  std::string name{};       // Such as "ProfilerStep#3".
  Nanoseconds time{};       // On the host.
  DeviceActivity device{};  // Of what was launched in it, whenever that ran.
};

struct MeasuredOverlap {
  std::optional<int> rank{};
  std::optional<int> world_size{};
  DeviceActivity total{};
  std::vector<MeasuredStep> steps{};
  std::vector<MeasuredCollective> collectives{};  // By their start.
  // Gloo's transfers run on the host, and are in none of the above.
  int gloo_transfers = 0;
  Nanoseconds gloo_time{};  // Counted once across threads.
};

// O(events log events).
MeasuredOverlap AnalyzeKinetoTrace(const KinetoTrace& trace);

// The percentage of `nccl` that compute hid; none without any.
std::optional<double> OverlapPercent(const DeviceActivity& activity);

}  // namespace dovetail
