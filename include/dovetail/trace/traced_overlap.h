// The overlap that the order of a traced program allows, and the most that its dependencies would.
//
//   absl::StatusOr<TracedOverlap> overlap = AnalyzeExecutionTrace(*ReadExecutionTrace("rank0.et"));
//   for (const TracedCollective& collective : overlap->collectives) {
//     if (collective.bounds.window.time < collective.time) Report(collective.node);
//   }

#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/analysis/overlap.h"
#include "dovetail/trace/import_trace.h"
#include "dovetail/trace/read_trace.h"

namespace dovetail {

// What ends a collective's window.
enum class WindowStop { kBlocking, kConsumer, kWait, kCollective, kEnd };

struct TracedCollective {
  uint64_t node = 0;    // Its id in the trace.
  std::string op{};     // Such as "c10d::allreduce_".
  std::string kind{};   // The name of a CollectiveKind, or "gather" or "scatter".
  std::string group{};  // As in the imported graph.
  int group_size = 0;
  Bytes in_bytes{};  // Of this rank's tensors.
  Bytes out_bytes{};
  Nanoseconds time{};  // On its group's curve.
  // Counts the outermost ops that move data. The upper bound stays within one profiler step.
  OverlapBounds bounds{};
  WindowStop window_stop = WindowStop::kEnd;
};

struct TracedOverlap {
  int compute_ops = 0;  // The outermost ops, other than collectives and waits.
  int work_ops = 0;     // Those of them that move data.
  int waits = 0;        // That were recorded.
  std::vector<TracedCollective> collectives{};
  ImportedTrace imported{};  // Where the times come from.
};

// Fails as ImportTrace() does.
absl::StatusOr<TracedOverlap> AnalyzeExecutionTrace(const ExecutionTrace& trace,
                                                    const ImportOptions& options = {});

}  // namespace dovetail
