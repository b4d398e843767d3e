// A plan as the list scheduler writes it: cheap to make, and quick to time under other costs.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "dovetail/ir/plan.h"
#include "passes/overlap/network.h"
#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

struct Draft {
  struct Transfer {
    int32_t first_member = 0;
    int32_t member_count = 0;
    int32_t queue = 0;
    TaskIndex lead_wait = kNone;  // Its members' earliest wait in the base order.
    bool may_stall = true;
    bool waits_released = false;  // The other members' waits are free to follow the lead.
    int64_t bytes = 0;
    int64_t latency = 0;
    int64_t duration = 0;
    int64_t unpack_time = 0;
  };
  // The stream meets the network: it starts a transfer, or waits for one.
  struct Event {
    int64_t work_before = 0;  // All that the stream has done, without its stalls.
    int32_t transfer = 0;
    bool is_wait = false;
  };

  absl::Span<const FlowIndex> MembersOf(const Transfer& transfer) const {
    return absl::MakeConstSpan(members.data() + transfer.first_member, transfer.member_count);
  }
  void Clear();

  std::vector<TaskIndex> order;
  std::vector<FlowIndex> members;
  std::vector<Transfer> transfers;
  std::vector<Event> events;
  int64_t work = 0;
};

struct Timing {
  int64_t step = 0;
  int32_t forbidden_stalls = 0;
};

// What the simulator would find if transfers took `percent` of their time. O(transfers).
Timing Replay(const Draft& draft, int percent, Network& network);

Plan ToPlan(const TaskGraph& graph, const Draft& draft);

}  // namespace dovetail::internal::overlap
