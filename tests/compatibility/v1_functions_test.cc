// Calls every function of dovetail::dovetail in release 1.0. It asserts nothing that a better plan
// or a corrected estimate could change.
//
// NEVER EDIT THIS FILE. It stands for users' programs, so a change that breaks it breaks theirs.
// A later release pins what it adds in files of its own.

#include <algorithm>
#include <atomic>
#include <string>
#include <utility>
#include <vector>

// Each header keeps its path.
#include "dovetail/analysis/apply_plan.h"
#include "dovetail/analysis/check_ranks.h"
#include "dovetail/analysis/explain.h"
#include "dovetail/analysis/fingerprint.h"
#include "dovetail/analysis/memory_timeline.h"
#include "dovetail/analysis/overlap.h"
#include "dovetail/analysis/program.h"
#include "dovetail/analysis/simulate.h"
#include "dovetail/analysis/step_bound.h"
#include "dovetail/analysis/verify.h"
#include "dovetail/cost/calibration.h"
#include "dovetail/cost/cluster.h"
#include "dovetail/cost/cluster_cost_model.h"
#include "dovetail/cost/connectivity.h"
#include "dovetail/cost/cost_model.h"
#include "dovetail/cost/nccl_model.h"
#include "dovetail/ir/curve.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/graph_builder.h"
#include "dovetail/ir/group.h"
#include "dovetail/ir/ids.h"
#include "dovetail/ir/node.h"
#include "dovetail/ir/plan.h"
#include "dovetail/ir/units.h"
#include "dovetail/passes/bucket.h"
#include "dovetail/passes/buffer_reuse.h"
#include "dovetail/passes/frontier.h"
#include "dovetail/passes/pipeline.h"
#include "dovetail/passes/reorder.h"
#include "dovetail/passes/schedule.h"
#include "dovetail/passes/streams.h"
#include "dovetail/version.h"
#include "gtest/gtest.h"

namespace dovetail::v1 {
namespace {

using Nodes = std::vector<NodeId>;

constexpr CollectiveKind kGather = CollectiveKind::kAllGather;
constexpr NodeId kA(0), kB(1), kWaitA(2), kWaitB(3), kNorm(4), kMm(5);

// Two gathers and their waits, an op that needs neither, and one that needs all.
Graph Layer() {
  GraphBuilder builder({.name = "layer"});
  Group group{.name = "dp", .ranks = {0, 1}};
  group.costs[kGather] = {{{Bytes(0), Microseconds(10)}, {KiB(4), Microseconds(60)}}};
  const GroupId dp = builder.AddGroup(group);
  const ValueId shard = builder.AddInput({.name = "shard", .bytes = KiB(1)});
  const ValueId x = builder.AddInput({.name = "x", .bytes = KiB(1), .donated = true});
  const Collective gather{
      .kind = kGather, .group = dp, .bytes = KiB(2), .reads = {shard}, .results = {{"", KiB(2)}}};
  const NodeId a = builder.AddCollective(gather);
  const NodeId b = builder.AddCollective(gather);
  builder.AddWait({.waits_for = a});
  builder.AddWait({.waits_for = b});
  builder.AddOp({.name = "norm", .time = Microseconds(30), .writes = {x}});
  const NodeId mm = builder.AddOp({.name = "mm",
                                   .time = Microseconds(60),
                                   .flops = 1'000'000,
                                   .reads = {x, builder.result(a), builder.result(b, 0)},
                                   .results = {{"y", Bytes(256)}},
                                   .tag = 7});
  builder.AddOutput(builder.result(mm));
  GraphBuilder moved;
  moved = GraphBuilder(std::move(builder));
  return std::move(moved).Build().value();
}

// `norm` runs during the gathers.
Plan Overlapped() { return {{kA, kB, kNorm, kWaitA, kWaitB, kMm}}; }

template <typename Range, typename Item>
bool Holds(const Range& range, const Item& item) {
  return std::find(range.begin(), range.end(), item) != range.end();
}

template <template <typename> class Template, typename Kind>
constexpr bool InOrder(Template<Kind> low, Template<Kind> high) {
  return low < high && low <= high && high > low && high >= low && low != high && !(low == high);
}

static_assert(!kVersion.empty());
static_assert(kMaxQuantity >= (int64_t{1} << 53) - 1 && kArenaAlignment == Bytes(256));
static_assert(GiB(1) == MiB(1024) && MiB(1) == KiB(1024) && KiB(1).count() == 1024);
static_assert(Milliseconds(1) == Microseconds(1000) && Microseconds(1) == Nanoseconds(1000));
static_assert((Bytes(5) + Bytes(2) - Bytes(1)) * 4 / 3 == Bytes(8) &&
              InOrder<Quantity>(Bytes(), Bytes(1)));
static_assert(((Bytes(5) += Bytes(2)) -= Bytes(1)) == Bytes(6));
static_assert(kB.index() == 1 && kA.valid() && !NodeId().valid() && InOrder<Id>(kA, kB));
static_assert(!BufferId().valid() && !TransferId().valid());

TEST(V1, UnitsCurvesAndNames) {
  EXPECT_EQ(FormatBytes(MiB(1536)), "1.50 GiB");
  EXPECT_EQ(FormatTime(Nanoseconds(800)), "800 ns");
  EXPECT_EQ(ParseBytes("1.5 GB").value().count(), 1'500'000'000);
  EXPECT_EQ(ParseBytes("2G").value(), GiB(2));

  const Curve curve{{{Bytes(0), Nanoseconds(10)}, {Bytes(4), Nanoseconds(50)}}};
  EXPECT_EQ(curve.At(Bytes(2)).count(), 30);
  EXPECT_EQ(curve.latency().count(), 10);

  EXPECT_TRUE(Holds(AllCollectiveKinds(), CollectiveKind::kBarrier));
  EXPECT_EQ(ParseCollectiveKind("AllGather").value(), kGather);
  EXPECT_EQ(Name(kGather), "all_gather");
  EXPECT_EQ(Name(ExposureCause::kNothingToRun), "nothing_to_run");
  EXPECT_EQ(Name(ReorderMethod::kLpmf), "lpmf");
  EXPECT_EQ(Name(NcclAlgorithm::kNvlsTree), "NVLSTree");
  EXPECT_EQ(Name(NcclProtocol::kLl128), "LL128");
  EXPECT_EQ(Name(EstimateSource::kCalibration), "calibration");
}

TEST(V1, IdRanges) {
  const IdRange<NodeId> range(1, 3);
  EXPECT_EQ(Nodes(range.begin(), range.end()), (Nodes{kB, kWaitA}));
  EXPECT_TRUE(range.size() == 2 && range.contains(kB) && range[1] == kWaitA);
  EXPECT_TRUE(IdRange<NodeId>().empty());
  IdRange<NodeId>::Iterator place = range.begin();
  EXPECT_EQ(*place++, kB);
  EXPECT_TRUE(++place == range.end());
}

TEST(V1, GraphNodes) {
  const Graph graph = Layer();
  EXPECT_TRUE(Graph().nodes().empty());
  EXPECT_EQ(graph.info().name, "layer");
  EXPECT_EQ(graph.group(graph.groups()[0]).name, "dp");
  EXPECT_EQ(graph.kind(kWaitA), NodeKind::kWait);
  EXPECT_EQ(graph.op(kMm).time, Microseconds(60));
  EXPECT_EQ(graph.collective(kA).bytes, KiB(2));
  EXPECT_EQ(graph.wait(kWaitB).waits_for, kB);
  EXPECT_EQ(graph.name(kMm), "mm");
  EXPECT_EQ(graph.tag(kMm), Tag{7});
  EXPECT_EQ(graph.FindNode("norm"), kNorm);
  EXPECT_TRUE(Holds(graph.predecessors(kMm), kNorm) && Holds(graph.successors(kNorm), kMm));
  EXPECT_EQ(graph.collectives().size(), 2U);
  EXPECT_EQ(graph.first_wait(kA), kWaitA);
}

TEST(V1, GraphValues) {
  const Graph graph = Layer();
  const ValueId x = graph.FindValue("x");
  const ValueId y = graph.results(kMm)[0];
  const StorageId storage = graph.location(y).storage;
  EXPECT_TRUE(graph.values().contains(y) && graph.storages().contains(storage));
  EXPECT_TRUE(Holds(graph.inputs(), x) && Holds(graph.outputs(), y));
  EXPECT_TRUE(Holds(graph.reads(kMm), x) && Holds(graph.writes(kNorm), x));
  EXPECT_TRUE(Holds(graph.used(kMm), graph.location(x).storage) && Holds(graph.made(kMm), storage));
  EXPECT_TRUE(graph.value(x).donated);
  EXPECT_TRUE(graph.storage(storage).kept);
  EXPECT_EQ(graph.storage_name(storage), "y");
}

class Estimator : public CostModel {
 public:
  std::optional<Nanoseconds> OpTime(const Graph& graph, NodeId op) const override {
    return op == kMm ? Microseconds(1) : CostModel::OpTime(graph, op);
  }
  std::optional<Nanoseconds> TransferTime(const Group& /*group*/, CollectiveKind /*kind*/,
                                          Bytes bytes) const override {
    return Nanoseconds(bytes.count());
  }
};

TEST(V1, CostsOfTheHost) {
  const Graph graph = Layer();
  const Graph priced = Price(graph, Estimator()).value();
  EXPECT_EQ(priced.op(kMm).time, Microseconds(1));
  EXPECT_EQ(priced.op(kNorm).time, Microseconds(30));
  EXPECT_EQ(priced.group(GroupId(0)).costs.at(kGather).At(KiB(2)).count(), 2048);
  EXPECT_EQ(WithMedianCosts(graph, {priced, graph, priced}).value().op(kMm).time, Microseconds(1));
  const Curve fitted = FitCurve({{KiB(1), Microseconds(5)}, {MiB(1), Microseconds(9)}}).value();
  EXPECT_LT(fitted.At(KiB(1)), fitted.At(MiB(1)));
}

TEST(V1, Clusters) {
  for (const char* name : {"v100", "a100", "h100", "h200", "b200", "gb200", "p4d", "p5",
                           "a100-pcie", "l40s", "rtx-pro-6000"}) {
    EXPECT_TRUE(CheckCluster(PresetCluster(name).value()).ok()) << name;
  }
  EXPECT_EQ(PresetCluster("h100", 9).value().nodes, 2);
  const Cluster cluster = PresetCluster("h100:2").value();
  EXPECT_EQ(GroupConnectivity(cluster, {0, 1, 8}, 0).value().peers[2].kind, LinkKind::kNetwork);

  const Measurement measured{kGather, MiB(1), Microseconds(40)};
  NcclModel nccl = NcclModel::Create(cluster, {0, 1}).value();
  EXPECT_GT(nccl.Estimate(kGather, MiB(1)).time, Nanoseconds());
  EXPECT_TRUE(nccl.Calibrate({measured}).ok());
  EXPECT_EQ(nccl.Estimate(kGather, MiB(1)).source, EstimateSource::kCalibration);
  EXPECT_GT(BusBandwidth(measured, 2).gigabytes_per_second, 0);
}

TEST(V1, CostsOfACluster) {
  const Graph graph = Layer();
  const Group& group = graph.group(GroupId(0));
  const Cluster cluster = PresetCluster("h100").value();
  const ClusterCostModel model = ClusterCostModel::Create(cluster).value();
  EXPECT_TRUE(model.OpTime(graph, kMm) && model.TransferTime(group, kGather, KiB(2)));
  EXPECT_TRUE(Price(graph, model).ok());
  EXPECT_EQ(PriceForCluster(graph, cluster).value().ops_priced, 1);
  EXPECT_EQ(PriceForCluster(graph, cluster, {.price_ops = false}).value().ops_priced, 0);

  const Estimator host;
  const ClusterCostModel hosted = ClusterCostModel::Create(cluster, {.host = &host}).value();
  EXPECT_EQ(hosted.Estimate(group, kGather, KiB(2)).value().source, EstimateSource::kHost);
}

TEST(V1, VerifyLowerAndApply) {
  const Graph graph = Layer();
  Plan plan = ListedOrder(graph);
  EXPECT_FALSE(UsesStreams(plan));
  plan.buckets = {{kA, kB}};
  EXPECT_TRUE(Verify(graph, plan).ok());
  EXPECT_TRUE(absl::IsFailedPrecondition(Verify(graph, {{kMm, kA, kB, kWaitA, kWaitB, kNorm}})));
  EXPECT_EQ(ApplyPlan(graph, plan).value().graph.collectives().size(), 1U);

  const Program program = Lower(graph, plan).value();
  const auto first = [&](StepKind kind) {
    return program.steps.at(std::ranges::find(program.steps, kind, &Step::kind) -
                            program.steps.begin());
  };
  EXPECT_EQ(program.transfer(first(StepKind::kStart)).bytes, KiB(4));
  EXPECT_GT(program.buffer(first(StepKind::kAllocate)).bytes, Bytes());
}

TEST(V1, Scores) {
  const Graph graph = Layer();
  const Plan plan = Overlapped();
  const Score score = Simulate(graph, plan).value();
  EXPECT_EQ(score.compute, Microseconds(90));
  EXPECT_GT(Simulate(graph, plan, {.comm_scale = 2}).value().step, score.step);
  EXPECT_EQ(SimulateTimeline(graph, plan).value().score.step, score.step);
  EXPECT_GT(SimulateTimeline(graph, plan, {.comm_scale = 2}).value().score.step, score.step);
  EXPECT_EQ(ProfileMemory(graph, plan).value().peak, score.peak);
  EXPECT_LE(StepBound(graph).value(), score.step);
}

TEST(V1, Explanations) {
  const Graph graph = Layer();
  const Plan plan = Overlapped();
  EXPECT_FALSE(ExplainExposure(graph, plan).value().empty());
  EXPECT_FALSE(ExplainExposure(graph, plan, {.memory_limit = MiB(1)}).value().empty());
  EXPECT_EQ(HidingOps(graph, plan).value().at(0).ops, Nodes{kNorm});
  EXPECT_FALSE(OverlapEdges(graph, plan).value().empty());
  const OverlapBounds bounds = AnalyzeOverlap(graph).at(0).bounds;
  EXPECT_EQ((bounds.independent_before + bounds.independent_after).ops, 1);
  EXPECT_EQ(IndependentOps(graph, kA), Nodes{kNorm});
}

TEST(V1, Ranks) {
  const Graph graph = Layer();
  const Plan plan = Overlapped();
  const Plan swapped{{kB, kA, kNorm, kWaitA, kWaitB, kMm}};
  EXPECT_EQ(Fingerprint(graph, plan).value(), Fingerprint(graph, ListedOrder(graph)).value());
  EXPECT_NE(Fingerprint(graph, plan).value(), Fingerprint(graph, swapped).value());
  EXPECT_EQ(CheckRanks({{graph, plan, 0}, {graph, plan, 1}}).value().matched_transfers, 2);
  EXPECT_TRUE(
      absl::IsFailedPrecondition(CheckRanks({{graph, plan, 0}, {graph, swapped, 1}}).status()));
}

TEST(V1, OverlapPasses) {
  const Graph graph = Layer();
  const ScheduleResult scheduled = Schedule(graph).value();
  EXPECT_LE(scheduled.after.step, scheduled.before.step);
  EXPECT_TRUE(absl::IsResourceExhausted(Schedule(graph, {.memory_limit = Bytes(1)}).status()));
  EXPECT_TRUE(absl::IsInvalidArgument(Schedule(graph, {.effort = -1}).status()));
  EXPECT_FALSE(Frontier(graph).value().empty());
  EXPECT_EQ(Frontier(graph, {.memory_limits = {MiB(1)}}).value().at(0).memory_limit, MiB(1));

  EXPECT_LE(Bucket(graph).value().after.step, scheduled.before.step);
  EXPECT_TRUE(Bucket(graph, {.buckets = {.kinds = {}}}).value().plan.buckets.empty());
  EXPECT_EQ(BucketAsListed(graph, {{kA, kB}}, {.memory_limit = MiB(1)}).value().after.transfers, 1);
  EXPECT_EQ(BucketAsListed(graph, {}).value().after.transfers, 2);
}

TEST(V1, MemoryAndStreamPasses) {
  const Graph graph = Layer();
  const ReorderResult lowest = ReorderForMemory(graph).value();
  EXPECT_TRUE(lowest.bound <= lowest.peak && lowest.peak <= lowest.before);
  EXPECT_GE(ReorderForMemory(graph, {.method = ReorderMethod::kDfs}).value().peak, lowest.bound);
  EXPECT_TRUE(UsesStreams(AssignStreams(graph).value().plan));
  EXPECT_EQ(AssignStreams(graph, {.streams = 1}).value().streams, 1);

  const BufferReuse reuse = BufferReuse::Analyze(graph, ListedOrder(graph)).value();
  const StorageId weight = graph.made(kA)[0];
  EXPECT_FALSE(reuse.MayReuse(weight, graph.made(kMm)[0]));
  EXPECT_TRUE(reuse.MayOverwrite(kMm, weight));
  EXPECT_EQ(reuse.streams(weight).size(), 1U);
}

TEST(V1, Pipelines) {
  const Graph graph = Layer();
  const Pass mine{"mine", [](const PassInput& input) { return ListedOrder(input.graph); }};
  std::vector<std::string> seen;
  const auto observer = [&](const Stage& stage) {
    if (stage.attempt == 0) seen.push_back(stage.report.name);
    return absl::OkStatus();
  };
  EXPECT_TRUE(RunPipeline(graph, {mine, ReorderPass(), BucketPass(), SchedulePass(), StreamsPass()},
                          {.memory_limit = MiB(1), .observer = observer})
                  .ok());
  EXPECT_EQ(seen, (std::vector<std::string>{"input", "mine", "reorder", "bucket", "schedule",
                                            "streams"}));

  const std::vector<Pass> passes = {ReorderPass({.effort = 1}), BucketPass({.buckets = {}}),
                                    SchedulePass({.effort = 1}), StreamsPass({.streams = 2})};
  EXPECT_EQ(RunPipeline(graph, passes).value().stages.size(), 5U);
  const std::atomic<bool> cancel = true;
  EXPECT_TRUE(absl::IsCancelled(RunPipeline(graph, passes, {.cancel = &cancel}).status()));
}

}  // namespace
}  // namespace dovetail::v1
