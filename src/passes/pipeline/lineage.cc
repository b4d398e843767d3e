#include "passes/pipeline/lineage.h"

#include <utility>

#include "dovetail/ir/graph_builder.h"
#include "ir/containers.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

// By node of the applied graph: the waits for bucketed collectives that it used to follow. Its data
// may now come from an unpack, or be safe once packed, and so no longer orders it after them.
IdVector<NodeId, std::vector<NodeId>> FormerWaits(const Graph& old, const AppliedPlan& applied) {
  IdVector<NodeId, char> bucketed(old.nodes());
  IdVector<NodeId, NodeId> new_node(old.nodes());
  IdVector<NodeId, std::vector<NodeId>> waits(applied.graph.nodes());
  for (NodeId node : applied.graph.nodes()) {
    const auto& [role, sources] = applied.node_origins[node.index()];
    if (role != NodeRole::kSame && role != NodeRole::kBucket) continue;
    for (NodeId source : sources) {
      bucketed[source] = role == NodeRole::kBucket;
      new_node[source] = node;
      for (NodeId other : old.predecessors(source)) {
        if (old.kind(other) != NodeKind::kWait || !bucketed[old.wait(other).waits_for]) continue;
        waits[node].push_back(new_node[other]);
      }
    }
  }
  return waits;
}

// The applied graph, with the same ids, and with the two promises of a Lineage.
absl::StatusOr<Graph> SealBuckets(const Graph& old, const AppliedPlan& applied) {
  const Graph& graph = applied.graph;
  const auto former_waits = FormerWaits(old, applied);
  GraphBuilder builder(graph.info());
  for (GroupId group : graph.groups()) builder.AddGroup(graph.group(group));
  for (ValueId input : graph.inputs()) builder.AddInput(graph.value(input));
  for (NodeId id : graph.nodes()) {
    const auto pinned = [&](auto node) {
      node.after.insert(node.after.end(), former_waits[id].begin(), former_waits[id].end());
      return node;
    };
    if (graph.kind(id) == NodeKind::kOp) builder.AddOp(pinned(graph.op(id)));
    if (graph.kind(id) == NodeKind::kWait) builder.AddWait(pinned(graph.wait(id)));
    if (graph.kind(id) != NodeKind::kCollective) continue;
    Collective collective = pinned(graph.collective(id));
    if (applied.node_origins[id.index()].role == NodeRole::kBucket) collective.bucketable = false;
    builder.AddCollective(std::move(collective));
  }
  for (ValueId output : graph.outputs()) builder.AddOutput(output);
  return std::move(builder).Build();
}

}  // namespace

Lineage::Lineage(const Graph& graph) : host(graph), current{.graph = graph} {
  for (NodeId node : graph.nodes()) current.node_origins.push_back({NodeRole::kSame, {node}});
  for (ValueId value : graph.values()) current.value_origins.push_back(value);
}

absl::Status Lineage::Apply(const Plan& plan) {
  DOVETAIL_ASSIGN_OR_RETURN(AppliedPlan next, ApplyPlan(current.graph, plan));
  if (!plan.buckets.empty()) {
    DOVETAIL_ASSIGN_OR_RETURN(next.graph, SealBuckets(current.graph, next));
  }
  for (NodeOrigin& origin : next.node_origins) {
    if (origin.role == NodeRole::kSame) {
      origin = std::move(current.node_origins[origin.sources[0].index()]);
      continue;
    }
    for (NodeId& member : origin.sources) member = current.node_origins[member.index()].sources[0];
  }
  for (ValueId& origin : next.value_origins) {
    if (origin.valid()) origin = current.value_origins[origin.index()];
  }
  current = std::move(next);
  return absl::OkStatus();
}

}  // namespace dovetail::internal
