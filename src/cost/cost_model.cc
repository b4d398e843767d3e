#include "dovetail/cost/cost_model.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "ir/containers.h"
#include "ir/graph_data.h"
#include "ir/status.h"

namespace dovetail {
namespace {

// Where to sample: 0, each size in the graph, and a ladder of sizes up to their sum, so that
// whatever a bucket comes to is at most 25% above a sampled size.
std::vector<Bytes> SampleSizes(std::vector<Bytes> sizes) {
  Bytes total;
  Bytes smallest(kMaxQuantity);
  for (const Bytes size : sizes) {
    total = std::min(total + size, Bytes(kMaxQuantity));
    if (size > Bytes()) smallest = std::min(smallest, size);
  }
  for (Bytes octave(1); octave < total; octave = octave * 2) {
    for (int quarter = 0; quarter < 4; ++quarter) {
      const Bytes size = octave + octave * quarter / 4;
      if (smallest < size && size < total) sizes.push_back(size);
    }
  }
  sizes.insert(sizes.end(), {Bytes(), total});
  internal::SortUnique(sizes);
  return sizes;
}

// Leaves the group as it is if the model declines every size.
absl::Status Sample(const CostModel& model, CollectiveKind kind, absl::Span<const Bytes> sizes,
                    Group& group) {
  const auto old = group.costs.find(kind);
  Curve curve;
  bool answered = false;
  for (const Bytes size : sizes) {
    std::optional<Nanoseconds> time = model.TransferTime(group, kind, size);
    answered |= time.has_value();
    if (!time && old != group.costs.end()) time = old->second.At(size);
    if (!time) continue;
    if (*time < Nanoseconds()) {
      return internal::BadInput("group \"{}\": the cost model gives {} ns for {} of {} bytes",
                                group.name, time->count(), Name(kind), size.count());
    }
    curve.points.push_back(
        {size, curve.points.empty() ? *time : std::max(*time, curve.points.back().time)});
  }
  if (answered) group.costs[kind] = std::move(curve);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Graph> Price(const Graph& graph, const CostModel& model) {
  std::vector<std::pair<NodeId, Nanoseconds>> op_times;
  for (NodeId node : graph.nodes()) {
    if (graph.kind(node) != NodeKind::kOp) continue;
    if (const auto time = model.OpTime(graph, node)) op_times.emplace_back(node, *time);
  }

  std::map<std::pair<GroupId, CollectiveKind>, std::vector<Bytes>> sizes;
  for (NodeId node : graph.collectives()) {
    const Collective& collective = graph.collective(node);
    if (!collective.time) sizes[{collective.group, collective.kind}].push_back(collective.bytes);
  }
  std::vector<Group> groups;
  for (GroupId group : graph.groups()) groups.push_back(graph.group(group));
  for (auto& [key, members] : sizes) {
    DOVETAIL_RETURN_IF_ERROR(
        Sample(model, key.second, SampleSizes(std::move(members)), groups[key.first.index()]));
  }
  return internal::WithCosts(graph, graph.info(), std::move(groups), op_times);
}

}  // namespace dovetail
