#include "dovetail/trace/traced_overlap.h"

#include <algorithm>

#include "analysis/independence.h"
#include "dovetail/ir/graph_builder.h"
#include "ir/status.h"
#include "trace/comm_calls.h"
#include "trace/data_flow.h"
#include "trace/flow_values.h"
#include "trace/import_entries.h"

namespace dovetail::internal::tracing {
namespace {

bool AnyOverlap(const std::vector<Access>& some, const std::vector<Access>& others) {
  return std::any_of(some.begin(), some.end(), [&](const Access& one) {
    return std::any_of(others.begin(), others.end(),
                       [&](const Access& other) { return one.Overlaps(other); });
  });
}

class OverlapAnalyzer {
 public:
  OverlapAnalyzer(const ExecutionTraceData& trace, absl::Span<const Entry> entries,
                  const ImportedEntries& priced)
      : trace_(trace), entries_(entries), priced_(priced), flow_(StatedDataFlow(trace, entries)) {}

  absl::StatusOr<TracedOverlap> Analyze() const {
    DOVETAIL_ASSIGN_OR_RETURN(const std::vector<OverlapBounds> upper_bounds, UpperBounds());
    TracedOverlap overlap{.imported = priced_.imported};
    for (int entry = 0; entry < Count(entries_); ++entry) {
      if (entries_[entry].is_compute) ++overlap.compute_ops;
      overlap.work_ops += WorkOf(entry).ops;
      if (entries_[entry].kind == EntryKind::kWait) ++overlap.waits;
      if (entries_[entry].kind != EntryKind::kCollective) continue;
      TracedCollective collective = Describe(entry);
      collective.bounds = upper_bounds[overlap.collectives.size()];
      collective.window_stop = MeasureWindow(entry, collective.bounds.window);
      overlap.collectives.push_back(std::move(collective));
    }
    return overlap;
  }

 private:
  // An opened op is counted, and the entries inside it have the time.
  OpTally WorkOf(int entry) const {
    const Graph& graph = priced_.imported.graph;
    const NodeId node = priced_.nodes[entry];
    const bool timed = node.valid() && graph.kind(node) == NodeKind::kOp;
    return {.ops = entries_[entry].is_compute && entries_[entry].moves_data ? 1 : 0,
            .time = timed ? graph.op(node).time : Nanoseconds()};
  }

  TracedCollective Describe(int entry) const {
    const TraceNode& node = trace_.nodes[entries_[entry].node];
    const Collective& collective = priced_.imported.graph.collective(priced_.nodes[entry]);
    const Group& group = priced_.imported.graph.group(collective.group);
    return {.node = node.id,
            .op = std::string(trace_.name(entries_[entry].node)),
            .kind = node.call->kind,
            .group = group.name,
            .group_size = Count(group.ranks),
            .in_bytes = TotalBytes(node.call->sent),
            .out_bytes = TotalBytes(node.call->received),
            .time = group.costs.at(collective.kind).At(collective.bytes)};
  }

  bool Consumes(int entry, int collective) const {
    const Entry& op = entries_[entry];
    const bool is_op = op.moves_data || trace_.nodes[op.node].role == Role::kAllocation;
    return (is_op || op.kind == EntryKind::kCollective) &&
           AnyOverlap(flow_.footprints[entry].reads, flow_.footprints[collective].writes);
  }

  WindowStop MeasureWindow(int collective, OpTally& window) const {
    const TraceNodeId start = entries_[collective].node;
    if (trace_.nodes[start].call->blocking) return WindowStop::kBlocking;
    for (int entry = collective + 1; entry < Count(entries_); ++entry) {
      if (entries_[entry].kind == EntryKind::kWait) return WindowStop::kWait;
      if (entries_[entry].node < start) continue;  // It began before the collective.
      if (Consumes(entry, collective)) return WindowStop::kConsumer;
      if (entries_[entry].kind == EntryKind::kCollective) return WindowStop::kCollective;
      window = window + WorkOf(entry);
    }
    return WindowStop::kEnd;
  }

  // Every entry as an op, so that only data orders them: waits and queues are not paths.
  absl::StatusOr<Graph> DependencyGraph(std::vector<NodeId>& nodes) const {
    GraphBuilder builder;
    FlowValues values(flow_, builder);
    for (const Footprint& footprint : flow_.footprints) {
      Op op;
      values.Connect(footprint, op);
      values.Define(footprint, nodes.emplace_back(builder.AddOp(std::move(op))));
    }
    return std::move(builder).Build();
  }

  // One for each collective.
  absl::StatusOr<std::vector<OverlapBounds>> UpperBounds() const {
    std::vector<NodeId> nodes;
    DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, DependencyGraph(nodes));
    IdVector<NodeId, OpTally> work(graph.nodes());
    std::vector<OverlapBounds> bounds;
    std::vector<NodeId> collectives;  // Of the step so far.
    for (int entry = 0, first = 0; entry < Count(entries_); ++entry) {
      work[nodes[entry]] = WorkOf(entry);
      if (entries_[entry].kind == EntryKind::kCollective) collectives.push_back(nodes[entry]);
      if (entry + 1 < Count(entries_) && entries_[entry + 1].step == entries_[entry].step) continue;
      const IdRange<NodeId> step(nodes[first].index(), nodes[entry].index() + 1);
      const std::vector<OverlapBounds> found = IndependentWork(graph, step, collectives, work);
      bounds.insert(bounds.end(), found.begin(), found.end());
      collectives.clear();
      first = entry + 1;
    }
    return bounds;
  }

  const ExecutionTraceData& trace_;
  const absl::Span<const Entry> entries_;
  const ImportedEntries& priced_;
  const DataFlow flow_;
};

}  // namespace
}  // namespace dovetail::internal::tracing

namespace dovetail {

absl::StatusOr<TracedOverlap> AnalyzeExecutionTrace(const ExecutionTrace& trace,
                                                    const ImportOptions& options) {
  const auto& data = internal::tracing::ExecutionTraceData::Of(trace);
  DOVETAIL_ASSIGN_OR_RETURN(const auto entries, internal::tracing::Outline(data, options));
  DOVETAIL_ASSIGN_OR_RETURN(const auto priced,
                            internal::tracing::ImportEntries(data, entries, options));
  return internal::tracing::OverlapAnalyzer(data, entries, priced).Analyze();
}

}  // namespace dovetail
