// Asks what an all-reduce costs, and then what a whole step would take on two kinds of GPU.

#include <iostream>

#include "dovetail/analysis/simulate.h"
#include "dovetail/cost/cluster_cost_model.h"
#include "dovetail/ir/graph_builder.h"

using dovetail::CollectiveKind;
using dovetail::GiB;

// A matrix product and the all-reduce of its result, with no times at all. value() ends the program
// on an error, where a compiler would pass the status on.
dovetail::Graph Step(const std::vector<int>& ranks) {
  dovetail::GraphBuilder builder;
  const dovetail::GroupId group = builder.AddGroup({.ranks = ranks});
  const dovetail::NodeId product = builder.AddOp(
      {.flops = 4'000'000'000'000, .bytes_moved = GiB(2), .results = {{.bytes = GiB(1)}}});
  const dovetail::NodeId sum =
      builder.AddCollective({.group = group, .bytes = GiB(1), .writes = {builder.result(product)}});
  builder.AddWait({.waits_for = sum});
  return std::move(builder).Build().value();
}

int main() {
  const std::vector<int> ranks = {0, 1, 2, 3, 8, 9, 10, 11};
  const dovetail::Cluster cluster = dovetail::PresetCluster("h100:2").value();
  const dovetail::NcclModel model = dovetail::NcclModel::Create(cluster, ranks).value();
  const dovetail::TransferEstimate sum = model.Estimate(CollectiveKind::kAllReduce, GiB(1));
  std::cout << "all-reduce: " << FormatTime(sum.time) << " with " << Name(sum.algorithm) << "\n";

  const dovetail::Graph graph = Step(ranks);
  for (const char* preset : {"a100:2", "b200:2"}) {
    const dovetail::Cluster other = dovetail::PresetCluster(preset).value();
    const dovetail::Graph priced = dovetail::PriceForCluster(graph, other).value().graph;
    const dovetail::Nanoseconds step = Simulate(priced, ListedOrder(priced)).value().step;
    std::cout << preset << ": simulated step " << FormatTime(step) << "\n";
  }
}
