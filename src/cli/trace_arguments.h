// What `analyze` and `import` have in common: reading traces, and saying where times came from.

#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/cluster_option.h"
#include "cli/command.h"
#include "dovetail/trace/import_trace.h"

namespace dovetail::cli {

struct TraceArguments {
  std::optional<std::string> kineto;
  std::vector<std::string> other_ranks;
  ClusterOption cluster;
  std::string start_at;
  std::string stop_at;
  std::vector<int> skip_threads;

  // Call it after the command's own positional argument.
  void AddTo(Command& command);
  // Whether any was given that only an execution trace takes, which is all but the cluster.
  bool NeedExecutionTrace() const;
  absl::StatusOr<ImportOptions> Load(const ExecutionTrace& trace) const;
};

// Both show their progress if standard error is a terminal.
absl::StatusOr<ExecutionTrace> LoadExecutionTrace(const std::string& path);
absl::StatusOr<KinetoTrace> LoadKinetoTrace(const std::string& path);

// The simulated time beside the measured one, why they differ, and the importer's notes.
absl::Status ReportImport(const ImportedTrace& imported, Report& report);

}  // namespace dovetail::cli
