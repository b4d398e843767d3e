#include "dovetail/passes/bucket.h"

#include <set>

#include "dovetail/analysis/explain.h"
#include "testing/interpreter.h"
#include "testing/matchers.h"
#include "testing/random_graph.h"
#include "testing/sketch.h"

namespace dovetail {
namespace {

using enum CollectiveKind;
using testing::ElementsAre;
using testing::IsEmpty;

const BucketOptions kRoomy{.memory_limit = MiB(1)};

auto IsIllegal(const char* text) { return FailsWith(absl::StatusCode::kFailedPrecondition, text); }

std::set<NodeId> Exposed(const Graph& graph, const Plan& plan) {
  std::set<NodeId> exposed;
  for (const Exposure& exposure : Must(ExplainExposure(graph, plan)))
    exposed.insert(exposure.collective);
  return exposed;
}

Graph Pair(SketchCollective second) {
  Sketch g;
  g.AddGroup({.name = "world"}, 1000).AddGroup({.name = "other"}, 1000).Input("x", 4);
  second.reads = {"x"};
  second.makes = 4;
  return g.Start("a", {.reads = {"x"}, .makes = 4}).Wait("a").Start("b", second).Wait("b").Build();
}

TEST(Bucket, MergesOnlyWhatAgreesInKindGroupDtypeAndReduction) {
  EXPECT_EQ(Must(Bucket(Pair({}), kRoomy)).after.transfers, 1);
  for (const SketchCollective& other : std::vector<SketchCollective>{{.kind = kAllGather},
                                                                     {.group = "other"},
                                                                     {.dtype = "bfloat16"},
                                                                     {.reduce = "max"},
                                                                     {.bucketable = false},
                                                                     {.time = 1000}}) {
    const Graph graph = Pair(other);
    EXPECT_THAT(Must(Bucket(graph, kRoomy)).plan.buckets, IsEmpty());
    EXPECT_THAT(BucketAsListed(graph, {NodesNamed(graph, {"a", "b"})}, kRoomy),
                IsIllegal("\"b\" cannot"));
  }
}

TEST(Bucket, CanMergeGathersAlone) {
  Sketch g;
  g.AddGroup({.name = "world"}, 1000).Input("x", 4);
  for (const char* name : {"g1", "g2"})
    g.Start(name, {.kind = kAllGather, .reads = {"x"}, .makes = 8}).Wait(name);
  for (const char* name : {"r1", "r2"}) g.Start(name, {.reads = {"x"}, .makes = 4}).Wait(name);
  const Graph graph = g.Build();
  BucketOptions options = kRoomy;
  options.buckets.kinds = {kAllGather};
  EXPECT_THAT(Must(Bucket(graph, options)).plan.buckets,
              ElementsAre(NodesNamed(graph, {"g1", "g2"})));
  EXPECT_THAT(BucketAsListed(graph, {NodesNamed(graph, {"r1", "r2"})}, options),
              IsIllegal("no buckets of all_reduce"));
}

TEST(Bucket, MergesInPlaceWhereTheGroupCoalesces) {
  Sketch g;
  g.AddGroup({.name = "world", .bucketing = Bucketing::kCoalesce}, 1000)
      .Input("x", 4)
      .Input("y", 4);
  g.Start("a", {.bytes = 4, .writes = {"x"}})
      .Wait("a")
      .Start("b", {.bytes = 4, .writes = {"y"}})
      .Wait("b");
  const BucketResult result = Must(Bucket(g.Build()));
  EXPECT_EQ(result.after.transfers, 1);
  EXPECT_EQ(result.after.peak, result.before.peak);
}

TEST(Bucket, NeverExposesAHiddenCollective) {
  Sketch g;
  g.AddGroup({.name = "world"}, 9, 1).Input("x", 1).Input("y", 1);
  g.Start("a", {.reads = {"x"}, .makes = 1})
      .Op("op", {.time = 10, .reads = {"x", "y"}, .makes = 1})
      .Wait("a");
  g.Op("use", {.time = 1, .reads = {"a", "op"}})
      .Start("b", {.reads = {"op"}, .makes = 1})
      .Wait("b");
  const Graph graph = g.Build();
  EXPECT_FALSE(Exposed(graph, Must(Bucket(graph, kRoomy)).plan).contains(graph.FindNode("a")));
}

// a1 feeds b2 and b1 feeds a2, so merging both pairs would close a cycle.
Graph Crossed() {
  Sketch g;
  g.AddGroup({.name = "world"}, 1000).Input("x", 4);
  g.Start("a1", {.reads = {"x"}, .makes = 4, .dtype = "a"}).Wait("a1");
  g.Start("b1", {.reads = {"x"}, .makes = 4, .dtype = "b"}).Wait("b1");
  g.Start("b2", {.reads = {"a1"}, .makes = 4, .dtype = "b"}).Wait("b2");
  return g.Start("a2", {.reads = {"b1"}, .makes = 4, .dtype = "a"}).Wait("a2").Build();
}

TEST(Bucket, MergesOneOfTwoCrossedPairs) {
  EXPECT_EQ(Must(Bucket(Crossed(), kRoomy)).after.transfers, 3);
}

TEST(BucketAsListed, RefusesACycleAndTakesMembersInAnySequence) {
  const Graph graph = Crossed();
  const std::vector<NodeId> a = NodesNamed(graph, {"a2", "a1"});
  EXPECT_THAT(BucketAsListed(graph, {a, NodesNamed(graph, {"b1", "b2"})}, kRoomy),
              IsIllegal("cycle"));
  const Plan plan = Must(BucketAsListed(graph, {a}, kRoomy)).plan;
  EXPECT_THAT(plan.buckets, ElementsAre(NodesNamed(graph, {"a1", "a2"})));
  EXPECT_TRUE(ComesBefore(graph, plan, "b1.wait", "a1"));
}

TEST(BucketAsListed, KeepsToTheLimitAndTheCap) {
  const Graph graph = Pair({});
  const std::vector<NodeId> both = NodesNamed(graph, {"a", "b"});
  EXPECT_THAT(BucketAsListed(graph, {both}), FailsWith(absl::StatusCode::kResourceExhausted, "20"));
  EXPECT_THAT(BucketAsListed(graph, {both}, {.buckets = {.max_bytes = Bytes(7)}}),
              IsIllegal("over the cap"));
}

// Ops that take time and cannot be feeders.
std::vector<NodeId> SurelyFixedOps(const Graph& graph, const Plan& plan) {
  std::vector<NodeId> ops = plan.order;
  std::erase_if(ops, [&](NodeId node) {
    return graph.kind(node) != NodeKind::kOp || graph.op(node).time == Nanoseconds() ||
           (graph.reads(node).size() == 1 && !graph.results(node).empty());
  });
  return ops;
}

TEST(BucketProperties, KeepsTheOpsInOrderAndPreservesOverlap) {
  size_t buckets = 0;
  for (uint64_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = RandomGraph(seed, {.collective_percent = 35});
    const Plan listed = ListedOrder(graph);
    const BucketResult result = Must(Bucket(graph, seed % 2 == 0 ? kRoomy : BucketOptions()));
    const Score score = Must(Simulate(graph, result.plan));
    EXPECT_LE(score.step, result.before.step);
    EXPECT_LE(score.peak, result.memory_limit);
    EXPECT_EQ(SurelyFixedOps(graph, result.plan), SurelyFixedOps(graph, listed));
    EXPECT_THAT(Exposed(graph, result.plan), testing::IsSubsetOf(Exposed(graph, listed)));
    EXPECT_EQ(Interpret(graph, result.plan), Interpret(graph, listed));

    // Buckets that one order allows are legal when listed, too.
    const Plan again = Must(BucketAsListed(graph, result.plan.buckets, kRoomy)).plan;
    EXPECT_EQ(again.buckets.size(), result.plan.buckets.size());
    EXPECT_EQ(Interpret(graph, again), Interpret(graph, listed));
    buckets += result.plan.buckets.size();
  }
  EXPECT_GT(buckets, 30);
}

}  // namespace
}  // namespace dovetail
