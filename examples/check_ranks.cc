// Catches two ranks that start two gathers of one size in opposite orders. Launched like that they
// would not even hang, but finish with wrong numbers.

#include "dovetail/analysis/check_ranks.h"

#include <iostream>
#include <utility>

#include "dovetail/ir/graph_builder.h"

int main() {
  dovetail::GraphBuilder builder;
  const dovetail::GroupId group = builder.AddGroup({.ranks = {0, 1}});
  const auto gather = [&](const char* name) {
    return builder.AddCollective({.name = name,
                                  .kind = dovetail::CollectiveKind::kAllGather,
                                  .group = group,
                                  .bytes = dovetail::MiB(2),
                                  .reads = {builder.AddInput({.bytes = dovetail::MiB(1)})},
                                  .results = {{.bytes = dovetail::MiB(2)}}});
  };
  const dovetail::NodeId keys = gather("keys");
  const dovetail::NodeId values = gather("values");
  const absl::StatusOr<dovetail::Graph> graph = std::move(builder).Build();
  if (!graph.ok()) return 1;

  const absl::StatusOr<dovetail::RankAgreement> agreement = dovetail::CheckRanks({
      {.graph = *graph, .plan = {.order = {keys, values}}, .rank = 0},
      {.graph = *graph, .plan = {.order = {values, keys}}, .rank = 1},
  });
  std::cout << agreement.status().message() << '\n';
  return absl::IsFailedPrecondition(agreement.status()) ? 0 : 1;
}
