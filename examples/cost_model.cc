// Prices a graph with a host's own estimator.

#include "dovetail/cost/cost_model.h"

#include <iostream>

#include "dovetail/analysis/simulate.h"
#include "dovetail/ir/graph_builder.h"

namespace dt = dovetail;

class Estimator : public dt::CostModel {
 public:
  std::optional<dt::Nanoseconds> OpTime(const dt::Graph& graph, dt::NodeId op) const override {
    if (graph.op(op).label != "matmul") return std::nullopt;  // Declines: the op keeps its time.
    return dt::Microseconds(70);
  }

  std::optional<dt::Nanoseconds> TransferTime(const dt::Group& /*group*/,
                                              dt::CollectiveKind /*kind*/,
                                              dt::Bytes bytes) const override {
    return dt::Microseconds(10) + dt::Nanoseconds(bytes.count() / 100);  // 100 GB/s.
  }
};

int main() {
  dt::GraphBuilder builder;
  const dt::Bytes size(1'000'000);
  auto dp = builder.AddGroup({.ranks = {0, 1}});
  auto gradient = builder.AddOp({.label = "matmul", .results = {{.bytes = size}}});
  auto sum =
      builder.AddCollective({.group = dp, .bytes = size, .writes = {builder.result(gradient)}});
  builder.AddWait({.waits_for = sum});

  dt::Graph priced = dt::Price(std::move(builder).Build().value(), Estimator()).value();
  const dt::Score score = dt::Simulate(priced, dt::ListedOrder(priced)).value();
  std::cout << "simulated step: " << dt::FormatTime(score.step) << '\n';
  return score.step == dt::Microseconds(90) ? 0 : 1;
}
