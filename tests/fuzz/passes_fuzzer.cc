// Drives GraphBuilder with whatever a careless host might give it, and every pass with the result.

#include <fuzzer/FuzzedDataProvider.h>

#include <optional>
#include <vector>

#include "dovetail/analysis/apply_plan.h"
#include "dovetail/analysis/simulate.h"
#include "dovetail/ir/graph_builder.h"
#include "dovetail/passes/bucket.h"
#include "dovetail/passes/reorder.h"
#include "dovetail/passes/schedule.h"
#include "dovetail/passes/streams.h"
#include "fuzz/fuzz.h"

namespace dovetail {
namespace {

// Mostly makes legal choices, since one mistake ends a graph.
class CarelessHost {
 public:
  explicit CarelessHost(FuzzedDataProvider& data)
      : data_(data),
        builder_({.launch_time = Time(), .sync_time = Time(), .copy_cost = AnyCurve()}) {}

  absl::StatusOr<Graph> Build() && {
    constexpr int kMostNodes = 60;
    for (int i = 0; i < kGroups; ++i) AddGroup();
    for (int i = 0; i < 3; ++i) {
      values_.push_back(builder_.AddInput({.bytes = Size(), .donated = data_.ConsumeBool()}));
    }
    while (data_.remaining_bytes() > 0 && node_count_ < kMostNodes) AddNode();
    for (ValueId output : SomeValues()) builder_.AddOutput(output);
    return std::move(builder_).Build();
  }

 private:
  static constexpr int kGroups = 2;

  int Below(size_t bound) { return data_.ConsumeIntegralInRange(0, static_cast<int>(bound) - 1); }
  bool Rarely() { return Below(16) == 15; }
  bool Slips() { return Below(256) == 255; }
  int64_t Number() {
    return Slips() ? data_.ConsumeIntegralInRange<int64_t>(-1, kMaxQuantity + 1) : Below(256);
  }
  Bytes Size() { return Bytes(Number()); }
  Nanoseconds Time() { return Nanoseconds(Number()); }

  Curve AnyCurve() {
    const Nanoseconds latency = Time();
    return {{{Bytes(), latency}, {Size() + Bytes(1), latency + Time()}}};
  }

  std::vector<ValueId> SomeValues() {
    std::vector<ValueId> values(Below(3));
    for (ValueId& value : values) {
      value = Slips() ? ValueId(data_.ConsumeIntegral<int32_t>()) : values_[Below(values_.size())];
    }
    return values;
  }

  void AddGroup() {
    Group group{.ranks = {0, 1}};
    if (data_.ConsumeBool()) group.link = "network";
    if (data_.ConsumeBool()) group.bucketing = Bucketing::kCoalesce;
    const Curve curve = AnyCurve();
    for (CollectiveKind kind : AllCollectiveKinds()) group.costs[kind] = curve;
    builder_.AddGroup(std::move(group));
  }

  template <typename Node>
  Node WithValues(Node node) {
    node.reads = SomeValues();
    if (Rarely()) node.writes = SomeValues();
    if (Rarely()) node.effects = {"rng"};
    if (Rarely()) node.after = {NodeId(Below(node_count_ + 1))};
    node.results.resize(Below(3));
    for (Value& result : node.results) {
      if (!node.reads.empty() && Rarely()) result.alias_of = node.reads.front();
      if (result.alias_of.valid() && Rarely()) result.offset = Size();
      if (!result.alias_of.valid() || Rarely()) result.bytes = Size();
    }
    return node;
  }

  void AddNode() {
    const int choice = Below(4);
    if (choice == 0 && !started_.empty()) {
      const NodeId start = started_[Below(started_.size())];
      builder_.AddWait({.waits_for = start});
      Publish(start);
    } else if (choice == 1) {
      const auto kind =
          static_cast<CollectiveKind>(Below(Rarely() ? AllCollectiveKinds().size() + 1 : 3));
      Collective collective{.kind = kind, .group = GroupId(Below(kGroups)), .bytes = Size()};
      if (Rarely()) collective.time = Time();
      started_.push_back(builder_.AddCollective(WithValues(std::move(collective))));
    } else {
      Op op{
          .time = Time(), .workspace = Rarely() ? Size() : Bytes(), .occupancy = 100 - Below(100)};
      Publish(builder_.AddOp(WithValues(std::move(op))));
    }
    ++node_count_;
  }

  void Publish(NodeId node) {
    for (int place = 0; builder_.result(node, place).valid(); ++place) {
      values_.push_back(builder_.result(node, place));
    }
  }

  FuzzedDataProvider& data_;
  GraphBuilder builder_;
  std::vector<ValueId> values_;
  std::vector<NodeId> started_;
  int node_count_ = 0;
};

template <typename Result>
void RequireNoWorse(const Graph& graph, const Result& result) {
  const Score score = RequireOk(Simulate(graph, result.plan));
  Require(score.step <= result.before.step || result.before.peak > result.memory_limit,
          "the step of an input that fits never grows");
  Require(score.peak <= result.memory_limit, "the memory limit holds");
  const Graph applied = RequireOk(ApplyPlan(graph, result.plan)).graph;
  const Score again = RequireOk(Simulate(applied, ListedOrder(applied)));
  Require(again.step == score.step && again.peak == score.peak, "an applied plan keeps its score");
}

}  // namespace

void Fuzz(std::string_view input) {
  FuzzedDataProvider data(reinterpret_cast<const uint8_t*>(input.data()), input.size());
  const bool keep = data.ConsumeBool();
  const int sixteenths = data.ConsumeIntegralInRange(0, 16);
  const absl::StatusOr<Graph> built = CarelessHost(data).Build();
  if (!Succeeded(built)) return;
  const Graph& graph = *built;
  // Times may add up to more than the simulator takes, also in plans that a pass tries.
  const absl::StatusOr<Score> listed = Simulate(graph, ListedOrder(graph));
  if (!Succeeded(listed)) return;

  const ReorderResult lowest =
      RequireOk(ReorderForMemory(graph, {.effort = 0, .keep_collective_order = keep}));
  Require(lowest.bound <= lowest.peak && lowest.peak <= listed->peak, "the peak never grows");

  // From the lowest peak, which leaves no room at all, up to twice that.
  const Bytes tight = lowest.peak + lowest.peak / 16 * sixteenths;
  for (const std::optional<Bytes> limit : {std::optional<Bytes>(), std::optional(tight)}) {
    const auto streams =
        AssignStreams(graph, {.streams = 3, .memory_limit = limit, .keep_collective_order = keep});
    if (Succeeded(streams)) {
      RequireOk(Simulate(graph, streams->plan));
      Require(streams->memory <= limit.value_or(streams->memory), "the arena's limit holds");
    }

    const auto scheduled =
        Schedule(graph, {.memory_limit = limit, .effort = 0, .keep_collective_order = keep});
    if (absl::IsInvalidArgument(scheduled.status())) continue;
    RequireNoWorse(graph, RequireOk(scheduled));
    Require(scheduled->bound <= scheduled->after.step, "the bound is one");
  }
  const auto bucketed = Bucket(graph, {.keep_collective_order = keep});
  if (!absl::IsInvalidArgument(bucketed.status())) RequireNoWorse(graph, RequireOk(bucketed));
}

}  // namespace dovetail
