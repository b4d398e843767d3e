#include "passes/overlap/constraints.h"

#include <algorithm>

#include "ir/limits.h"
#include "ir/status.h"

namespace dovetail::internal::overlap {

absl::StatusOr<Constraints> BasicConstraints(std::optional<Bytes> memory_limit, Bytes listed_peak,
                                             const BucketPolicy& buckets,
                                             bool keep_collective_order) {
  const int64_t limit = memory_limit.value_or(listed_peak + listed_peak / 20).count();
  DOVETAIL_RETURN_IF_ERROR(CheckRange("the memory limit", limit, 0, INT64_MAX));
  DOVETAIL_RETURN_IF_ERROR(CheckRange("the cap on a bucket's size",
                                      buckets.max_bytes.value_or(Bytes()).count(), 0, INT64_MAX));
  Constraints constraints;
  constraints.memory_limit = std::min(limit, 2 * kMaxTotal);
  constraints.buckets = buckets;
  constraints.keep_collective_order = keep_collective_order;
  return constraints;
}

absl::Status CheckCaps(const Graph& graph, const Program& program, const Constraints& constraints) {
  int transfers = 0;
  Bytes bytes;
  int timed_ops = 0;
  std::vector<int> timed_ops_at_start;
  for (const Step& step : program.steps) {
    if (step.kind == StepKind::kOp && graph.op(step.node).time > Nanoseconds()) ++timed_ops;
    if (step.kind == StepKind::kStart) {
      timed_ops_at_start.push_back(timed_ops);
      bytes += program.transfer(step).bytes;
      if (++transfers > constraints.max_transfers_in_flight.value_or(INT32_MAX)) {
        return LimitNotMet("found no order with at most {} transfers in flight: \"{}\" makes it {}",
                           *constraints.max_transfers_in_flight, graph.name(step.node), transfers);
      }
      if (bytes > constraints.max_bytes_in_flight.value_or(bytes)) {
        return LimitNotMet("found no order with at most {} bytes in flight: \"{}\" makes it {}",
                           constraints.max_bytes_in_flight->count(), graph.name(step.node),
                           bytes.count());
      }
    }
    if (step.kind == StepKind::kWait) {
      --transfers;
      bytes -= program.transfer(step).bytes;
    }
    if (step.kind != StepKind::kWait && step.kind != StepKind::kLaterWait) continue;
    const int distance = timed_ops - timed_ops_at_start[step.transfer.index()];
    const bool is_first = graph.first_wait(graph.wait(step.node).waits_for) == step.node;
    if (is_first && distance > constraints.max_prefetch_distance.value_or(distance)) {
      return LimitNotMet(
          "found no order with a prefetch distance of at most {}: \"{}\" comes {} ops after its "
          "start",
          *constraints.max_prefetch_distance, graph.name(step.node), distance);
    }
  }
  return absl::OkStatus();
}

}  // namespace dovetail::internal::overlap
