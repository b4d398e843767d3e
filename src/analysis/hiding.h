// What the explanations share: a plan on one stream in time, and which of its ops hide anything.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/analysis/simulate.h"

namespace dovetail::internal {

absl::StatusOr<Timeline> SimulateOneStream(const Graph& graph, const Plan& plan);

// By step: whether it is an op that takes time and begins while a transfer is under way.
std::vector<char> FindHidingSteps(const Timeline& timeline);

}  // namespace dovetail::internal
