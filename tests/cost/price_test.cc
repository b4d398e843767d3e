#include "dovetail/analysis/simulate.h"
#include "dovetail/cost/cost_model.h"
#include "testing/matchers.h"
#include "testing/sketch.h"

namespace dovetail {
namespace {

Graph TwoReductionsAndTwoOps() {
  Sketch g;
  g.Input("x", 8).Op("known", {.time = 1}).Op("unknown", {.time = 2});
  g.Start("a", {.reads = {"x"}, .makes = 1000}).Start("b", {.reads = {"x"}, .makes = 3001});
  g.Start("own", {.time = 7, .bytes = 5}).Wait("a").Wait("b");
  return g.Build();
}

const Curve& CurveOf(const Graph& graph) {
  return graph.group(GroupId(0)).costs.at(CollectiveKind::kAllReduce);
}

struct HostEstimator : CostModel {
  std::optional<Nanoseconds> OpTime(const Graph& graph, NodeId op) const override {
    return graph.name(op) == "known" ? std::optional(Nanoseconds(50)) : std::nullopt;
  }
  std::optional<Nanoseconds> TransferTime(const Group& /*group*/, CollectiveKind /*kind*/,
                                          Bytes bytes) const override {
    return transfer_time(bytes.count());
  }
  std::optional<Nanoseconds> (*transfer_time)(int64_t) = [](int64_t bytes) {
    return std::optional(Nanoseconds(100 + bytes * bytes / 1000));
  };
};

TEST(Price, IsExactAtEachSizeAndAtTheirSum) {
  const Graph priced = Must(Price(TwoReductionsAndTwoOps(), HostEstimator()));
  for (const int64_t bytes : {0, 1000, 3001, 4001}) {
    EXPECT_EQ(CurveOf(priced).At(Bytes(bytes)), Nanoseconds(100 + bytes * bytes / 1000));
  }
  EXPECT_NEAR(CurveOf(priced).At(Bytes(2300)).count(), 5390, 100);
  EXPECT_FALSE(priced.collective(priced.FindNode("a")).time.has_value());
  EXPECT_EQ(priced.collective(priced.FindNode("own")).time, Nanoseconds(7));
}

TEST(Price, KeepsWhatTheModelDeclines) {
  const Graph graph = TwoReductionsAndTwoOps();
  const Graph priced = Must(Price(graph, HostEstimator()));
  EXPECT_EQ(priced.op(priced.FindNode("known")).time, Nanoseconds(50));
  EXPECT_EQ(priced.op(priced.FindNode("unknown")).time, Nanoseconds(2));
  const Graph same = Must(Price(graph, CostModel()));
  EXPECT_EQ(Must(Simulate(same, ListedOrder(same))).step,
            Must(Simulate(graph, ListedOrder(graph))).step);
}

TEST(Price, RaisesATimeThatFallsAndRefusesANegativeOne) {
  HostEstimator model;
  model.transfer_time = [](int64_t bytes) {
    return std::optional(Nanoseconds(bytes <= 1000 ? 90 : 40));
  };
  EXPECT_EQ(CurveOf(Must(Price(TwoReductionsAndTwoOps(), model))).At(Bytes(3001)), Nanoseconds(90));
  model.transfer_time = [](int64_t) { return std::optional(Nanoseconds(-1)); };
  EXPECT_THAT(Price(TwoReductionsAndTwoOps(), model),
              FailsWith(absl::StatusCode::kInvalidArgument, "-1 ns"));
}

}  // namespace
}  // namespace dovetail
