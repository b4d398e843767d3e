#include "dovetail/ir/plan.h"

namespace dovetail {

Plan ListedOrder(const Graph& graph) {
  Plan plan;
  plan.order.reserve(graph.nodes().size());
  for (NodeId node : graph.nodes()) plan.order.push_back(node);
  return plan;
}

}  // namespace dovetail
