#include "fusion.h"

#include <algorithm>
#include <functional>
#include <map>
#include <queue>
#include <utility>

#include "dovetail/ir/graph_builder.h"
#include "ir/containers.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

using Hints = IdVector<NodeId, FusionHint>;

// Sets of nodes, each named by its last member.
class Regions {
 public:
  explicit Regions(const Graph& graph) {
    for (NodeId node : graph.nodes()) parent_.Add(node);
  }

  NodeId Of(NodeId node) {
    while (parent_[node] != node) node = parent_[node] = parent_[parent_[node]];
    return node;
  }

  void Join(NodeId a, NodeId b) {
    const auto [earlier, later] = std::minmax({Of(a), Of(b)});
    parent_[earlier] = later;
  }

 private:
  IdVector<NodeId, NodeId> parent_;
};

// A level changes along every path through an unfusible node, so joining neighbours of one level
// closes no cycle.
void JoinWithinLevels(const Graph& graph, const Hints& hints, const IdVector<NodeId, int>& level,
                      Regions& regions) {
  for (NodeId node : graph.nodes()) {
    if (!hints[node].fusible) continue;
    for (NodeId next : graph.successors(node)) {
      if (hints[next].fusible && level[next] == level[node]) regions.Join(node, next);
    }
  }
}

// The most unfusible nodes on any path to each node.
IdVector<NodeId, int> Depths(const Graph& graph, const Hints& hints) {
  IdVector<NodeId, int> depth(graph.nodes());
  for (NodeId node : graph.nodes()) {
    for (NodeId before : graph.predecessors(node)) {
      depth[node] = std::max(depth[node], depth[before] + (hints[before].fusible ? 0 : 1));
    }
  }
  return depth;
}

// The regions in a legal order, which departs from that of their last members only where it must.
std::vector<std::vector<NodeId>> InOrder(const Graph& graph, Regions& regions) {
  IdVector<NodeId, std::vector<NodeId>> members(graph.nodes());
  IdVector<NodeId, int> missing(graph.nodes());
  std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> ready;
  for (NodeId node : graph.nodes()) {
    const NodeId region = regions.Of(node);
    members[region].push_back(node);
    for (NodeId before : graph.predecessors(node)) missing[region] += regions.Of(before) != region;
    if (node == region && missing[region] == 0) ready.push(region);
  }
  std::vector<std::vector<NodeId>> order;
  while (!ready.empty()) {
    const NodeId region = ready.top();
    ready.pop();
    for (NodeId node : members[region]) {
      for (NodeId next : graph.successors(node)) {
        const NodeId other = regions.Of(next);
        if (other != region && --missing[other] == 0) ready.push(other);
      }
    }
    order.push_back(std::move(members[region]));
  }
  return order;
}

// The most unfusible nodes on any path from each node's region.
IdVector<NodeId, int> Heights(const Graph& graph, const Hints& hints, Regions& regions) {
  IdVector<NodeId, int> height(graph.nodes());
  const std::vector<std::vector<NodeId>> order = InOrder(graph, regions);
  for (auto members = order.rbegin(); members != order.rend(); ++members) {
    int highest = 0;
    for (NodeId node : *members) {
      for (NodeId next : graph.successors(node)) {
        highest = std::max(highest, height[next] + (hints[next].fusible ? 0 : 1));
      }
    }
    for (NodeId node : *members) height[node] = highest;
  }
  return height;
}

// First an op joins its producers, as an epilogue; then a region joins its most urgent consumer.
Regions FindRegions(const Graph& graph, const Hints& hints) {
  Regions regions(graph);
  JoinWithinLevels(graph, hints, Depths(graph, hints), regions);
  JoinWithinLevels(graph, hints, Heights(graph, hints, regions), regions);
  return regions;
}

class Contractor {
 public:
  Contractor(const Graph& graph, const Hints& hints)
      : graph_(graph),
        hints_(hints),
        regions_(FindRegions(graph, hints)),
        builder_(graph.info()),
        escapes_(graph.values()),
        new_value_(graph.values()),
        new_node_(graph.nodes()) {}

  absl::StatusOr<FusedGraph> Run() && {
    FindEscapes();
    for (GroupId group : graph_.groups()) builder_.AddGroup(graph_.group(group));
    for (ValueId input : graph_.inputs())
      new_value_[input] = builder_.AddInput(graph_.value(input));
    FusedGraph fused;
    for (std::vector<NodeId>& members : InOrder(graph_, regions_)) {
      Add(members);
      fused.members.Add(std::move(members));
    }
    for (ValueId output : graph_.outputs()) builder_.AddOutput(new_value_[output]);
    DOVETAIL_ASSIGN_OR_RETURN(fused.graph, std::move(builder_).Build());
    return fused;
  }

 private:
  // A value that stays within its region never reaches memory.
  void FindEscapes() {
    for (ValueId output : graph_.outputs()) escapes_[output] = true;
    for (NodeId node : graph_.nodes()) {
      for (ValueId result : graph_.results(node)) escapes_[result] |= !hints_[node].fusible;
      for (absl::Span<const ValueId> values : {graph_.reads(node), graph_.writes(node)}) {
        for (ValueId value : values) escapes_[value] |= IsOutside(value, node);
      }
    }
  }

  bool IsOutside(ValueId value, NodeId node) {
    const NodeId producer = graph_.location(value).producer;
    return !producer.valid() || regions_.Of(producer) != regions_.Of(node);
  }

  void Add(absl::Span<const NodeId> members) {
    const NodeId added = AddNode(members);
    int place = 0;
    for (NodeId node : members) {
      new_node_[node] = added;
      for (ValueId result : graph_.results(node)) {
        if (escapes_[result]) new_value_[result] = builder_.result(added, place++);
      }
    }
  }

  NodeId AddNode(absl::Span<const NodeId> members) {
    const NodeId last = members.back();
    if (graph_.kind(last) == NodeKind::kOp) return builder_.AddOp(MergedOp(members));
    if (graph_.kind(last) == NodeKind::kCollective) {
      Collective collective = graph_.collective(last);
      Reconnect(members, collective);
      return builder_.AddCollective(std::move(collective));
    }
    Wait wait = graph_.wait(last);
    wait.waits_for = new_node_[wait.waits_for];
    for (NodeId& before : wait.after) before = new_node_[before];
    return builder_.AddWait(std::move(wait));
  }

  Op MergedOp(absl::Span<const NodeId> members) {
    Op op = graph_.op(members.back());
    Reconnect(members, op);
    if (members.size() > 1) op.label = "fused";
    std::map<ValueId, Bytes> touched;
    for (NodeId node : members) {
      const absl::Span<const ValueId> reads = graph_.reads(node);
      for (size_t i = 0; i < reads.size(); ++i) {
        if (!IsOutside(reads[i], node)) continue;
        touched[reads[i]] = std::max(touched[reads[i]], hints_[node].touched[i]);
      }
    }
    op.bytes_moved = Bytes();
    for (const auto& [value, bytes] : touched) *op.bytes_moved += bytes;
    for (const Value& result : op.results) *op.bytes_moved += *result.bytes;
    return op;
  }

  // Gives an op or a collective the operands of all `members`, by their new ids.
  template <typename Node>
  void Reconnect(absl::Span<const NodeId> members, Node& merged) {
    merged.reads = OutsideValues(members, &Graph::reads);
    merged.writes = OutsideValues(members, &Graph::writes);
    merged.results.clear();
    merged.after.clear();
    for (NodeId node : members) {
      for (ValueId result : graph_.results(node)) {
        if (escapes_[result]) merged.results.push_back(graph_.value(result));
      }
      const bool is_op = graph_.kind(node) == NodeKind::kOp;
      for (NodeId before : is_op ? graph_.op(node).after : graph_.collective(node).after) {
        if (new_node_[before].valid() && !Feeds(before, node)) {
          merged.after.push_back(new_node_[before]);
        }
      }
    }
    SortUnique(merged.after);
  }

  bool Feeds(NodeId producer, NodeId node) const {
    // Only the short lists of ordinary ops are worth a search: an edge too many does no harm.
    const absl::Span<const ValueId> reads = graph_.reads(node).subspan(0, 8);
    return std::any_of(reads.begin(), reads.end(),
                       [&](ValueId read) { return graph_.location(read).producer == producer; });
  }

  std::vector<ValueId> OutsideValues(absl::Span<const NodeId> members,
                                     absl::Span<const ValueId> (Graph::*operands)(NodeId) const) {
    std::vector<ValueId> values;
    for (NodeId node : members) {
      for (ValueId value : (graph_.*operands)(node)) {
        if (IsOutside(value, node)) values.push_back(new_value_[value]);
      }
    }
    SortUnique(values);
    return values;
  }

  const Graph& graph_;
  const Hints& hints_;
  Regions regions_;
  GraphBuilder builder_;
  IdVector<ValueId, char> escapes_;
  IdVector<ValueId, ValueId> new_value_;
  IdVector<NodeId, NodeId> new_node_;
};

}  // namespace

absl::StatusOr<FusedGraph> Fuse(const Graph& graph, const Hints& hints) {
  return Contractor(graph, hints).Run();
}

}  // namespace dovetail::internal
