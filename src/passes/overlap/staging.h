// The memory that a bucket takes beyond what its members would by themselves, if it copies.

#pragma once

#include <algorithm>
#include <cstdint>
#include <limits>

#include "passes/overlap/memory_ledger.h"
#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

struct Staging {
  Staging With(const TaskGraph& graph, const Flow& member) const {
    return {.bytes = bytes + member.bytes,
            .sent = sent + member.sent,
            .received = received + graph.tasks[member.start].allocates,
            .released = released + member.private_input,
            .lead_wait = std::min(lead_wait, member.wait),
            .first_freed = std::min(first_freed, member.result_last_use),
            .last_freed = std::max(last_freed, member.result_last_use)};
  }

  // The ledger has run all members but the newest, whose feeders and start are still to take
  // `pending` bytes.
  bool Fits(MemoryLedger& ledger, bool unpacks, int64_t pending) const {
    if (pending + sent - received > ledger.room_now()) return false;
    const int64_t in_flight = std::max<int64_t>(sent - released, 0);
    const int64_t unpacking = unpacks ? std::max<int64_t>(received - sent, 0) : 0;
    if (!ledger.HasRoomUntil(lead_wait + 1, pending + in_flight + unpacking)) return false;
    // A reduction's results all live as long as the last of them.
    return unpacks || first_freed == last_freed ||
           ledger.HasRoomUntil(last_freed + 1, pending + received);
  }

  int64_t bytes = 0;
  int64_t sent = 0;
  int64_t received = 0;
  int64_t released = 0;  // Inputs that packing frees.
  TaskIndex lead_wait = std::numeric_limits<TaskIndex>::max();
  TaskIndex first_freed = std::numeric_limits<TaskIndex>::max();
  TaskIndex last_freed = 0;
};

}  // namespace dovetail::internal::overlap
