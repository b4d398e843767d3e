#include "planner.h"

#include <algorithm>
#include <utility>

#include "dovetail/analysis/apply_plan.h"
#include "dovetail/io/graph_file.h"
#include "dovetail/io/plan_file.h"
#include "dovetail/passes/reorder.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

absl::StatusOr<Bytes> MemoryLimit(const Graph& graph, const PlanRequest& request) {
  // A peak that only another order of collectives reaches is one that Schedule() could not meet.
  const ReorderOptions options{.keep_collective_order = request.schedule.keep_collective_order};
  DOVETAIL_ASSIGN_OR_RETURN(const ReorderResult lowest, ReorderForMemory(graph, options));
  constexpr int64_t kMillion = 1'000'000;
  const int64_t peak = lowest.peak.count();
  const Bytes share(peak / kMillion * request.headroom_per_million +
                    peak % kMillion * request.headroom_per_million / kMillion);
  return std::min(lowest.peak + share + request.headroom, Bytes(kMaxQuantity));
}

absl::Status DumpPlan(const std::string& prefix, const Graph& graph, const Plan& plan) {
  DOVETAIL_RETURN_IF_ERROR(WritePlan(prefix + ".plan.json", graph, plan));
  DOVETAIL_ASSIGN_OR_RETURN(const AppliedPlan applied, ApplyPlan(graph, plan));
  return WriteGraph(prefix + ".after.json", applied.graph);
}

std::vector<int> MembersOf(const FusedGraph& fused, absl::Span<const NodeId> nodes) {
  std::vector<int> members;
  for (NodeId node : nodes) {
    for (NodeId member : fused.members[node]) members.push_back(member.index());
  }
  return members;
}

}  // namespace

void Planner::AddGroup(std::vector<int> ranks, Bucketing bucketing) {
  // A group's own name and ranks differ across a mesh, and so must not reach the plan.
  builder_.AddGroup({.name = fmt::format("group{}", groups_++),
                     .ranks = FromRankZero(std::move(ranks)),
                     .bucketing = bucketing});
}

void Planner::AddOp(Op op, FusionHint hint, std::optional<Nanoseconds> time) {
  op.tag = hints_.Add(std::move(hint)).index();
  if (time) declared_.times[op.tag] = *time;
  builder_.AddOp(std::move(op));
}

void Planner::AddCollective(Collective collective, bool blocking) {
  if (!blocking) {
    collective.tag = hints_.Add({}).index();
    builder_.AddCollective(std::move(collective));
    return;
  }
  declared_.transfers[hints_.size()] = {collective.kind, collective.group, collective.bytes};
  FusionHint hint{.touched = std::vector<Bytes>(collective.reads.size())};
  AddOp({.name = std::move(collective.name),
         .label = std::string(Name(collective.kind)),
         .reads = std::move(collective.reads),
         .writes = std::move(collective.writes),
         .results = std::move(collective.results),
         .after = std::move(collective.after)},
        std::move(hint), std::nullopt);
}

void Planner::AddWait(Wait wait) {
  wait.tag = hints_.Add({}).index();
  builder_.AddWait(std::move(wait));
}

absl::StatusOr<Planned> Planner::Plan(const Costs& costs, PlanRequest request) && {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph unfused, std::move(builder_).Build());
  DOVETAIL_ASSIGN_OR_RETURN(const FusedGraph fused, Fuse(unfused, hints_));
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, costs.Price(fused.graph, declared_));
  const std::string& prefix = request.dump_prefix;
  if (!prefix.empty()) DOVETAIL_RETURN_IF_ERROR(WriteGraph(prefix + ".before.json", graph));

  Planned planned;
  DOVETAIL_ASSIGN_OR_RETURN(request.schedule.memory_limit, MemoryLimit(graph, request));
  DOVETAIL_ASSIGN_OR_RETURN(planned.result, Schedule(graph, request.schedule));
  if (!prefix.empty()) DOVETAIL_RETURN_IF_ERROR(DumpPlan(prefix, graph, planned.result.plan));

  planned.order = MembersOf(fused, planned.result.plan.order);
  for (const std::vector<NodeId>& bucket : planned.result.plan.buckets) {
    planned.buckets.push_back(MembersOf(fused, bucket));
  }
  return planned;
}

}  // namespace dovetail::internal
