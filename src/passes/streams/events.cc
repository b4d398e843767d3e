#include "passes/streams/events.h"

#include <vector>

namespace dovetail::internal::streams {

// An interval colouring: an event is taken at its record, and given back at its last wait.
void NumberEvents(Plan& plan, bool reuse) {
  std::vector<int> waits_left(plan.order.size());
  for (const Sync& sync : plan.syncs) ++waits_left[sync.after.index()];

  std::vector<int> event_after(plan.order.size());
  std::vector<int> spare;
  int events = 0;
  auto sync = plan.syncs.begin();
  for (const NodeId node : plan.order) {
    for (; sync != plan.syncs.end() && sync->before == node; ++sync) {
      sync->event = event_after[sync->after.index()];
      if (--waits_left[sync->after.index()] == 0 && reuse) spare.push_back(sync->event);
    }
    if (waits_left[node.index()] == 0) continue;
    if (spare.empty()) spare.push_back(events++);
    event_after[node.index()] = spare.back();
    spare.pop_back();
  }
}

}  // namespace dovetail::internal::streams
