// The one model of time and memory, by which every pass is judged. docs/model.md has its rules.
//
//   absl::StatusOr<Score> before = Simulate(graph, ListedOrder(graph));
//   absl::StatusOr<Score> slow_network = Simulate(graph, plan, {.comm_scale = 1.25});

#pragma once

#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/analysis/program.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

struct SimulateOptions {
  double comm_scale = 1.0;  // Multiplies each transfer's time and its latency.
};

struct Score {
  Nanoseconds step{};     // Until all streams and queues are idle.
  Nanoseconds compute{};  // The sum of the ops' times.
  Nanoseconds exposed{};  // The part of the step in which only transfers run.
  Bytes peak{};           // With the inputs. On several streams `arena` is the safe figure.
  int transfers = 0;
  int syncs = 0;
  int events = 0;
  std::optional<Bytes> arena{};  // If the plan has offsets.
};

// Verifies the plan and scores it. Fails as Verify() does, or with kInvalidArgument if a
// collective has neither a time nor a curve.
absl::StatusOr<Score> Simulate(const Graph& graph, const Plan& plan,
                               const SimulateOptions& options = {});

// A step of the launch program in time. A wait lasts as long as it stalls.
struct StepTiming {
  Nanoseconds begin{};
  Nanoseconds end{};
  Bytes live{};  // Memory in use once the step is done.
};

struct TransferTiming {
  Nanoseconds queued{};  // Its launch is paid for.
  Nanoseconds begin{};   // Its group's queue takes it up.
  Nanoseconds end{};
  Nanoseconds stall{};  // Of its earliest wait. A transfer that causes none is hidden.
};

struct Timeline {
  Score score{};
  Program program{};
  std::vector<StepTiming> steps{};          // One for each of program.steps.
  std::vector<TransferTiming> transfers{};  // One for each of program.transfers.
};

// Simulate(), with when everything happened.
absl::StatusOr<Timeline> SimulateTimeline(const Graph& graph, const Plan& plan,
                                          const SimulateOptions& options = {});

}  // namespace dovetail
