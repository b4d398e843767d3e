// Puts a host's own estimates into a graph. Costs live in the graph and nowhere else, so no pass
// calls back into the host and a saved graph reproduces any plan.
//
//   class Estimator : public CostModel {
//     std::optional<Nanoseconds> OpTime(const Graph& graph, NodeId op) const override {
//       return Microseconds(Profile(graph.tag(op)));
//     }
//   };
//   absl::StatusOr<Graph> priced = Price(graph, Estimator());

#pragma once

#include <optional>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"

namespace dovetail {

// Either hook may decline by returning nothing, as both do by default.
class CostModel {
 public:
  virtual ~CostModel() = default;

  virtual std::optional<Nanoseconds> OpTime(const Graph& /*graph*/, NodeId /*op*/) const {
    return std::nullopt;
  }

  // The time of one transfer that has its link to itself. `bytes` is the whole buffer.
  virtual std::optional<Nanoseconds> TransferTime(const Group& /*group*/, CollectiveKind /*kind*/,
                                                  Bytes /*bytes*/) const {
    return std::nullopt;
  }
};

// The same graph, with the same ids, and the model's times wherever it answers.
//
// Transfer times become the groups' curves, sampled at 0 (the latency), exactly at each size in
// the graph, and on up to their sum, so that buckets are priced by the model too. A time below
// that of a smaller size is raised to it. Where the model declines a size, the group's old curve
// answers if there is one, and otherwise the neighbouring samples do. A collective with a time of
// its own keeps it. Fails with kInvalidArgument on a time that is negative or too large.
absl::StatusOr<Graph> Price(const Graph& graph, const CostModel& model);

}  // namespace dovetail
