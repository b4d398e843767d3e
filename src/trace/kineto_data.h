// What is kept of a Kineto trace: about 50 bytes for each host call and device event.

#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "dovetail/trace/measured_overlap.h"
#include "dovetail/trace/read_trace.h"
#include "trace/intervals.h"
#include "trace/name_table.h"

namespace dovetail::internal::tracing {

// An op or a label on the host.
struct HostEvent {
  Interval time{};
  int64_t record_id = 0;  // The execution trace's `rf_id`, or 0.
  uint32_t entry = 0;     // Orders events that begin within one tick of the clock.
  int32_t thread = 0;
  NameId name{};
  int32_t parent = -1;
};

enum class DeviceEventKind : uint8_t { kCompute, kOtherCommunication, kNccl, kMemory };

struct DeviceEvent {
  Interval time{};
  Nanoseconds launched{};  // Its own beginning, if its launch is not in the trace.
  int64_t correlation = -1;
  int32_t caller = -1;      // The innermost host event around its launch.
  int32_t collective = -1;  // For an NCCL kernel.
  DeviceEventKind kind = DeviceEventKind::kCompute;
};

// A call of the GPU's runtime, which may have launched device events.
struct Launch {
  Interval time{};
  int64_t correlation = 0;
  int32_t thread = 0;
};

struct KinetoTraceData {
  static KinetoTrace Share(KinetoTraceData data) {
    return KinetoTrace(std::make_shared<const KinetoTraceData>(std::move(data)));
  }
  static const KinetoTraceData& Of(const KinetoTrace& trace) { return *trace.data_; }

  // Sorts the events, nests the host's and finds each device event's caller. Fails on calls that
  // nest too deeply.
  absl::Status Link(std::vector<Launch> launches);

  // The host events whose names begin so, by their beginning.
  std::vector<const HostEvent*> HostEventsNamed(std::string_view prefix) const;

  std::optional<int> rank;
  std::optional<int> world_size;
  NameTable names;
  std::vector<HostEvent> host;                  // By thread, then by beginning.
  std::vector<DeviceEvent> device;              // By beginning.
  std::vector<MeasuredCollective> collectives;  // What the NCCL kernels' arguments say.
};

}  // namespace dovetail::internal::tracing
