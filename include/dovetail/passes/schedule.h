// Finds the order and the buckets that hide communication behind compute, within a memory limit.
//
//   gather w; wait w; norm; mm w     150 us, becomes
//   gather w; norm; wait w; mm w     120 us
//
//   absl::StatusOr<ScheduleResult> result = Schedule(graph, {.memory_limit = GiB(70)});
//   absl::StatusOr<Program> program = Lower(graph, result->plan);

#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "dovetail/analysis/simulate.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "dovetail/passes/bucket.h"

namespace dovetail {

struct ScheduleOptions {
  std::optional<Bytes> memory_limit{};  // Hard. By default the listed order's peak plus 5%.
  // From 0 to 9; each level searches about twice as long. It counts steps, never the clock.
  int effort = 3;
  BucketPolicy buckets{};
  bool keep_collective_order = false;  // Across all groups.

  // A transfer is in flight from its start to its earliest wait, or to the end without one.
  std::optional<int> max_transfers_in_flight{};
  std::optional<Bytes> max_bytes_in_flight{};
  // The most ops that take time between a collective's start and its first wait.
  std::optional<int> max_prefetch_distance{};

  // Plans for transfers that are this much slower than the graph says. Scores stay nominal.
  int safety_margin_percent = 0;
  const std::atomic<bool>* cancel = nullptr;  // Once it is set the pass returns kCancelled.
};

struct ScheduleResult {
  Plan plan{};
  Score before{};  // Of the listed order.
  Score after{};
  Bytes memory_limit{};
  Nanoseconds bound{};       // No legal plan on one stream has a shorter step.
  uint64_t fingerprint = 0;  // See Fingerprint().
};

// The plan is verified, meets the limit and the caps, is the same on every machine and run, and
// has no longer a step than the listed order if that meets them too.
//
// Ranks get the same plan if their graphs have the same sizes and costs. Where those differ, as
// with an uneven all_to_all, give every rank the same estimate.
//
// Fails with kResourceExhausted if it finds no order within the limit, naming the lowest peak
// found and the storages live at it, or none within a cap; with kInvalidArgument on an option
// out of range or a collective without a cost.
absl::StatusOr<ScheduleResult> Schedule(const Graph& graph, const ScheduleOptions& options = {});

}  // namespace dovetail
