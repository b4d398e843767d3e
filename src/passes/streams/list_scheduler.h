// One greedy pass that gives each node a stream, and the syncs that it then needs.

#pragma once

#include <vector>

#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "passes/streams/precedence.h"

namespace dovetail::internal::streams {

// What a choice of stream costs, where making the step a nanosecond longer costs kStepPrice.
inline constexpr int kStepPrice = 64;
struct Prices {
  int delay = 0;  // Of beginning a nanosecond later, even with slack to spare.
  int sync = 0;   // Of each nanosecond of a sync.
};

struct Draft {
  Plan plan{};  // Without offsets, and with every event 0.
  // These leave out that groups share links, and that the device starts whatever has room.
  std::vector<Nanoseconds> begins{};  // By node index.
  Nanoseconds step{};
};

// Places the runs in their sequence, which becomes the plan's order. No sync is implied by the
// others. O((n + e) * streams) where few streams meet at each node.
Draft ListSchedule(const Graph& graph, const Precedence& precedence, const Lists<NodeId>& runs,
                   int streams, const Prices& prices);

}  // namespace dovetail::internal::streams
