#include "planner.h"

#include <optional>

#include "dovetail/cost/cluster_cost_model.h"

namespace {

// A subclass in code without RTTI, which the library calls.
class Estimator : public dovetail::CostModel {
 public:
  std::optional<dovetail::Nanoseconds> OpTime(const dovetail::Graph& graph,
                                              dovetail::NodeId op) const override {
    if (graph.op(op).label != "fused") return std::nullopt;
    return graph.op(op).time * 2;
  }
};

}  // namespace

absl::StatusOr<dovetail::PipelineResult> PriceAndPlan(const dovetail::Graph& graph) {
  const absl::StatusOr<dovetail::Cluster> cluster = dovetail::PresetCluster("a100:16");
  if (!cluster.ok()) return cluster.status();
  const Estimator estimator;
  dovetail::ClusterCostOptions costs;
  costs.host = &estimator;
  const absl::StatusOr<dovetail::PricedGraph> priced = PriceForCluster(graph, *cluster, costs);
  if (!priced.ok()) return priced.status();
  return dovetail::RunPipeline(
      priced->graph, {dovetail::ReorderPass(), dovetail::SchedulePass(), dovetail::StreamsPass()});
}
