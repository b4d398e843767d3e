// The call tree of a trace as a flat list of the things that take a place in the program's order.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/trace/import_trace.h"
#include "trace/execution_data.h"

namespace dovetail::internal::tracing {

enum class EntryKind {
  kOp,  // With all that it called.
  kCollective,
  kWait,
  // An op that has a collective, a wait or a subclass's real ops inside is opened: those are
  // entries of their own, and it follows them.
  kOpenedOp,
  kLabel,  // Follows what it contains. It may have launched kernels itself.
};

struct Entry {
  EntryKind kind = EntryKind::kOp;
  TraceNodeId node{};
  std::vector<TraceNodeId> called{};  // All nodes below an op or a collective, in order.
  int first_inner = 0;                // The first entry inside an opened op or a label.
  int step = 0;                       // How many profiler steps have begun.
  bool is_compute = false;            // An op with no op above it.
  bool moves_data = false;            // Some op of it is more than a view or bookkeeping.
  bool hides_storage = false;         // It is on a tensor subclass, whose storage is not real.
  int64_t flops = 0;
};

// Fails on a marker or a thread of the options that the trace lacks.
absl::StatusOr<std::vector<Entry>> Outline(const ExecutionTraceData& trace,
                                           const ImportOptions& options);

}  // namespace dovetail::internal::tracing
