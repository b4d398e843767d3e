// Which task goes first, and by when each is needed.

#pragma once

#include <cstdint>
#include <vector>

#include "passes/overlap/policy.h"
#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

struct Ranking {
  std::vector<TaskIndex> by_rank;
  std::vector<int32_t> rank_of;
  // How much compute is done, if ops run by rank, when the task is needed. Feeders do not count.
  std::vector<int64_t> needed_at;
  std::vector<FlowIndex> flows_by_need;
};

Ranking Rank(const TaskGraph& graph, const RankingPolicy& policy, bool keep_collective_order);

}  // namespace dovetail::internal::overlap
