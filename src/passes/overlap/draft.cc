#include "passes/overlap/draft.h"

#include <algorithm>

#include "passes/overlap/policy.h"

namespace dovetail::internal::overlap {

void Draft::Clear() {
  order.clear();
  members.clear();
  transfers.clear();
  events.clear();
  work = 0;
}

Timing Replay(const Draft& draft, int percent, Network& network) {
  network.Reset();
  Timing timing;
  int64_t stalled = 0;
  for (const Draft::Event& event : draft.events) {
    const Draft::Transfer& transfer = draft.transfers[event.transfer];
    const int64_t now = event.work_before + stalled;
    while (network.next_event() <= now) network.Step();
    if (!event.is_wait) {
      network.Enqueue(transfer.queue, Percent(transfer.latency, percent),
                      Percent(transfer.duration, percent), now);
      continue;
    }
    if (network.HasEnded(event.transfer)) continue;
    timing.forbidden_stalls += transfer.may_stall ? 0 : 1;
    while (!network.HasEnded(event.transfer)) {
      stalled = network.next_event() - event.work_before;
      network.Step();
    }
  }
  timing.step = draft.work + stalled;
  for (; !network.idle(); network.Step()) timing.step = std::max(timing.step, network.next_event());
  return timing;
}

Plan ToPlan(const TaskGraph& graph, const Draft& draft) {
  Plan plan;
  plan.order.reserve(graph.nodes.item_count());
  for (TaskIndex task : draft.order) {
    plan.order.insert(plan.order.end(), graph.nodes[task].begin(), graph.nodes[task].end());
  }
  for (const Draft::Transfer& transfer : draft.transfers) {
    if (transfer.member_count < 2) continue;
    std::vector<NodeId>& bucket = plan.buckets.emplace_back();
    for (FlowIndex member : draft.MembersOf(transfer))
      bucket.push_back(graph.graph->collectives()[member]);
  }
  return plan;
}

}  // namespace dovetail::internal::overlap
