#include "dovetail/passes/schedule.h"

#include <algorithm>
#include <utility>

#include "dovetail/analysis/fingerprint.h"
#include "dovetail/analysis/step_bound.h"
#include "ir/status.h"
#include "passes/memory/lowest_peak.h"
#include "passes/memory/over_limit.h"
#include "passes/overlap/search.h"

namespace dovetail {
namespace {

using internal::overlap::BaseOrder;
using internal::overlap::Constraints;

absl::Status CheckOptions(const ScheduleOptions& options) {
  using internal::CheckRange;
  DOVETAIL_RETURN_IF_ERROR(CheckRange("effort", options.effort, 0, 9));
  DOVETAIL_RETURN_IF_ERROR(CheckRange("the safety margin", options.safety_margin_percent, 0, 1000));
  DOVETAIL_RETURN_IF_ERROR(CheckRange("the cap on transfers in flight",
                                      options.max_transfers_in_flight.value_or(1), 1, INT32_MAX));
  DOVETAIL_RETURN_IF_ERROR(CheckRange("the cap on bytes in flight",
                                      options.max_bytes_in_flight.value_or(Bytes()).count(), 0,
                                      INT64_MAX));
  return CheckRange("the prefetch distance", options.max_prefetch_distance.value_or(0), 0,
                    INT32_MAX);
}

// The listed order if it fits, and an order with a lower peak if memory is short.
absl::StatusOr<std::vector<BaseOrder>> FindBaseOrders(const Graph& graph, Bytes listed_peak,
                                                      Bytes limit, const ScheduleOptions& options) {
  std::vector<BaseOrder> bases;
  if (listed_peak <= limit) bases.push_back({ListedOrder(graph).order, listed_peak});
  if (listed_peak + listed_peak / 32 <= limit) return bases;
  ReorderOptions reorder{.keep_collective_order = options.keep_collective_order,
                         .cancel = options.cancel};
  reorder.effort = std::max(reorder.effort, options.effort);
  DOVETAIL_ASSIGN_OR_RETURN(internal::LowPeakOrder low, internal::LowestPeakOrder(graph, reorder));
  if (low.peak > limit)
    return internal::OverMemoryLimit(graph, Plan{.order = std::move(low.order)}, limit);
  if (low.peak < listed_peak) bases.push_back({std::move(low.order), low.peak});
  return bases;
}

}  // namespace

absl::StatusOr<ScheduleResult> Schedule(const Graph& graph, const ScheduleOptions& options) {
  DOVETAIL_RETURN_IF_ERROR(CheckOptions(options));
  ScheduleResult result{.plan = ListedOrder(graph)};
  DOVETAIL_ASSIGN_OR_RETURN(Timeline timeline, SimulateTimeline(graph, result.plan));
  result.before = result.after = timeline.score;
  DOVETAIL_ASSIGN_OR_RETURN(
      Constraints constraints,
      internal::overlap::BasicConstraints(options.memory_limit, result.before.peak, options.buckets,
                                          options.keep_collective_order));
  constraints.max_transfers_in_flight = options.max_transfers_in_flight;
  constraints.max_bytes_in_flight = options.max_bytes_in_flight;
  constraints.max_prefetch_distance = options.max_prefetch_distance;
  result.memory_limit = options.memory_limit.value_or(Bytes(constraints.memory_limit));
  DOVETAIL_ASSIGN_OR_RETURN(result.bound, StepBound(graph));
  DOVETAIL_ASSIGN_OR_RETURN(
      const std::vector<BaseOrder> bases,
      FindBaseOrders(graph, result.before.peak, result.memory_limit, options));

  internal::overlap::SearchOptions search{.effort = options.effort,
                                          .safety_margin_percent = options.safety_margin_percent,
                                          .bound = result.bound,
                                          .cancel = options.cancel};
  if (result.before.peak <= result.memory_limit &&
      CheckCaps(graph, timeline.program, constraints).ok()) {
    search.longest_step = result.before.step;
  }
  timeline = {};
  DOVETAIL_ASSIGN_OR_RETURN(std::optional<Plan> found,
                            SearchPlans(graph, bases, constraints, search));
  result.plan = found ? *std::move(found) : Plan{.order = bases.front().order};

  DOVETAIL_ASSIGN_OR_RETURN(timeline, SimulateTimeline(graph, result.plan));
  result.after = timeline.score;
  DOVETAIL_RETURN_IF_ERROR(CheckCaps(graph, timeline.program, constraints));
  if (result.after.peak > result.memory_limit || result.after.step > search.longest_step) {
    return internal::FailedVerification();
  }
  DOVETAIL_ASSIGN_OR_RETURN(result.fingerprint, Fingerprint(graph, result.plan));
  return result;
}

}  // namespace dovetail
