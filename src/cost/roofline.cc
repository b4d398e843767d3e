#include "cost/roofline.h"

#include <algorithm>

namespace dovetail::internal {
namespace {

// Round figures that are assumed, not fitted: no measurements of ops come with the library.
constexpr double kShareOfPeakFlops = 0.65;
constexpr double kShareOfPeakMemory = 0.8;
constexpr Nanoseconds kKernelTime = Microseconds(2);
constexpr Nanoseconds kLaunchTime = Microseconds(5);
constexpr Nanoseconds kSyncTime = Microseconds(1);

Nanoseconds KernelTime(const GpuSpec& gpu, int64_t flops, Bytes moved) {
  const double computing = static_cast<double>(flops) / (gpu.teraflops * 1000 * kShareOfPeakFlops);
  const double moving =
      static_cast<double>(moved.count()) / (gpu.memory_gigabytes_per_second * kShareOfPeakMemory);
  return kKernelTime + Nanoseconds(static_cast<int64_t>(std::max(computing, moving)));
}

}  // namespace

std::optional<Nanoseconds> RooflineTime(const GpuSpec& gpu, const Op& op) {
  if (!op.flops && !op.bytes_moved) return std::nullopt;
  const int64_t flops = op.flops.value_or(0);
  const Bytes moved = op.bytes_moved.value_or(Bytes());
  return flops == 0 && moved == Bytes() ? Nanoseconds() : KernelTime(gpu, flops, moved);
}

GraphInfo WithStreamCosts(GraphInfo info, const GpuSpec& gpu) {
  if (info.launch_time == Nanoseconds()) info.launch_time = kLaunchTime;
  if (info.sync_time == Nanoseconds()) info.sync_time = kSyncTime;
  if (info.copy_cost.points.empty()) {
    // A copy reads and writes each byte.
    info.copy_cost.points = {{Bytes(), kKernelTime}, {GiB(1), KernelTime(gpu, 0, GiB(2))}};
  }
  return info;
}

}  // namespace dovetail::internal
