#include "ir/graph_data.h"

#include <memory>

#include "ir/status.h"
#include "ir/validate.h"

namespace dovetail::internal {

Graph GraphData::Wrap(GraphData data) {
  return Graph(std::make_shared<const GraphData>(std::move(data)));
}

absl::Span<const ValueId> ReadsOf(const GraphData& data, NodeId id) {
  const NodeRecord& node = data.nodes[id];
  if (node.kind == NodeKind::kWait) return {};
  return node.kind == NodeKind::kOp ? data.ops[node.slot].reads : data.collectives[node.slot].reads;
}

absl::Span<const ValueId> WritesOf(const GraphData& data, NodeId id) {
  const NodeRecord& node = data.nodes[id];
  if (node.kind == NodeKind::kWait) return {};
  return node.kind == NodeKind::kOp ? data.ops[node.slot].writes
                                    : data.collectives[node.slot].writes;
}

absl::Span<const NodeId> AfterOf(const GraphData& data, NodeId id) {
  return VisitNode(data, id, [](const auto& node) { return absl::MakeConstSpan(node.after); });
}

absl::StatusOr<Graph> WithCosts(const Graph& graph, GraphInfo info, std::vector<Group> groups,
                                absl::Span<const std::pair<NodeId, Nanoseconds>> op_times) {
  GraphData data = GraphData::Of(graph);
  data.info = std::move(info);
  for (GroupId group : graph.groups()) data.groups[group] = std::move(groups[group.index()]);
  for (const auto& [node, time] : op_times) data.ops[data.nodes[node].slot].time = time;
  DOVETAIL_RETURN_IF_ERROR(Validate(data));
  return GraphData::Wrap(std::move(data));
}

}  // namespace dovetail::internal
