// Finds each node of an execution trace in a Kineto trace, and so its time.

#pragma once

#include <optional>

#include "trace/execution_data.h"
#include "trace/intervals.h"
#include "trace/kineto_data.h"

namespace dovetail::internal::tracing {

struct NodeTime {
  std::optional<Interval> host{};  // None if the node was not found.
  Nanoseconds device_end{};        // Of the last device event launched in it, if `launched`.
  bool launched = false;
  Nanoseconds own_kernels{};  // Launched in it and in none of its children. Without NCCL's.
  Nanoseconds kernels{};      // With its children's.
  Nanoseconds transfer{};     // In NCCL's kernels, also its children's, or in gloo.
};

struct JoinedTimes {
  IdVector<TraceNodeId, NodeTime> nodes;
  int found = 0;
  // Device events that no node launched.
  int stray_events = 0;
  Nanoseconds stray_time{};
};

// By record id if both traces come from one run, and otherwise by the order of names on each
// thread.
JoinedTimes Join(const ExecutionTraceData& trace, const KinetoTraceData& kineto);

// The time of a collective's transfer, with any copies that it made. None if it was not found.
std::optional<Nanoseconds> TransferTime(const NodeTime& time);

}  // namespace dovetail::internal::tracing
