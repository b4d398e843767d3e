// Finds the exposed collectives of a recorded PyTorch step, and schedules it anew.

#include "dovetail/trace/import_trace.h"

#include <iostream>

#include "dovetail/passes/schedule.h"
#include "dovetail/trace/traced_overlap.h"

absl::Status AnalyzeAndSchedule() {
  const auto trace = dovetail::ReadExecutionTrace("examples/traces/ddp_rank0.et.json.gz");
  if (!trace.ok()) return trace.status();
  const auto times = dovetail::ReadKinetoTrace("examples/traces/ddp_rank0.kineto.json.gz");
  if (!times.ok()) return times.status();

  const auto overlap = dovetail::AnalyzeExecutionTrace(*trace, {.kineto = *times});
  if (!overlap.ok()) return overlap.status();
  for (const dovetail::TracedCollective& collective : overlap->collectives) {
    std::cout << collective.kind << " takes " << FormatTime(collective.time) << ", beside "
              << FormatTime(collective.bounds.window.time) << " of compute\n";
  }
  for (const std::string& note : overlap->imported.notes) std::cout << "note: " << note << '\n';

  const auto result = dovetail::Schedule(overlap->imported.graph);
  if (!result.ok()) return result.status();
  std::cout << "simulated step " << FormatTime(result->before.step) << " -> "
            << FormatTime(result->after.step) << '\n';
  return absl::OkStatus();
}

int main() {
  const absl::Status status = AnalyzeAndSchedule();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
