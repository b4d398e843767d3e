// The pass against brute force, which knows of memory only through the launch program.

#include <algorithm>
#include <map>
#include <vector>

#include "dovetail/analysis/memory_timeline.h"
#include "dovetail/passes/reorder.h"
#include "ir/random.h"
#include "testing/matchers.h"
#include "testing/random_graph.h"
#include "testing/sketch.h"

namespace dovetail {
namespace {

using NodeSet = uint32_t;

bool Has(NodeSet set, NodeId node) { return ((set >> node.index()) & 1) != 0; }

bool IsReady(const Graph& graph, NodeSet done, NodeId node, bool keep_collective_order) {
  for (const NodeId other : graph.predecessors(node)) {
    if (!Has(done, other)) return false;
  }
  if (keep_collective_order && graph.kind(node) == NodeKind::kCollective) {
    for (const NodeId other : graph.collectives()) {
      if (other < node && !Has(done, other)) return false;
    }
  }
  return !Has(done, node);
}

// What is in use while `node` runs right after the nodes in `done`.
Bytes Level(const Graph& graph, NodeSet done, NodeId node) {
  Plan plan = ListedOrder(graph);
  const auto turn = [&](NodeId n) { return Has(done, n) ? 0 : n == node ? 1 : 2; };
  std::stable_sort(plan.order.begin(), plan.order.end(),
                   [&](NodeId a, NodeId b) { return turn(a) < turn(b); });
  const auto place = std::find(plan.order.begin(), plan.order.end(), node) - plan.order.begin();
  return Must(ProfileMemory(graph, plan)).live[place];
}

// Tries every ready node after every set of nodes that can have run.
Bytes LowestPeak(const Graph& graph, bool keep_collective_order = false) {
  Bytes inputs;
  for (const StorageId id : graph.storages()) {
    if (!graph.storage(id).producer.valid()) inputs += graph.storage(id).bytes;
  }
  std::map<NodeSet, Bytes> lowest = {{0, inputs}};
  for (const auto& [done, peak] : lowest) {  // Larger sets come later.
    for (const NodeId node : graph.nodes()) {
      if (!IsReady(graph, done, node, keep_collective_order)) continue;
      const Bytes next = std::max(peak, Level(graph, done, node));
      Bytes& known = lowest.try_emplace(done | (1U << node.index()), next).first->second;
      known = std::min(known, next);
    }
  }
  return lowest.rbegin()->second;
}

// Twelve ops that share operands, have workspaces and leave the order open: hard for greedy sorts.
Graph TangledGraph(uint64_t seed) {
  internal::Random random(seed);
  Sketch g;
  Names values = {"a", "b", "c"};
  for (const std::string& name : values) g.Donated(name, random.Between(1, 60));
  for (int i = 0; i < 12; ++i) {
    SketchOp op{.makes = random.Between(0, 99), .workspace = random.Chance(30) ? 70 : 0};
    for (int n = random.Between(0, 3); n > 0; --n) {
      op.reads.push_back(values[random.Below(values.size())]);
    }
    values.push_back("op" + std::to_string(i));
    g.Op(values.back(), op);
    if (random.Chance(15)) g.Output(values.back());
  }
  return g.Build();
}

void ExpectExact(const Graph& graph, int effort) {
  const ReorderResult result = Must(ReorderForMemory(graph, {.effort = effort}));
  const Bytes lowest = LowestPeak(graph);
  EXPECT_EQ(Must(ProfileMemory(graph, result.plan)).peak, lowest);
  EXPECT_EQ(result.peak, lowest);
  EXPECT_EQ(result.bound, lowest);
}

TEST(ExactTest, FindsAndProvesTheLowestPeakUnderAllMemoryRules) {
  int tested = 0;
  for (int seed = 0; seed < 400; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = RandomGraph(seed, {.nodes = 4 + seed % 8});
    if (graph.nodes().size() > 12) continue;
    ExpectExact(graph, seed % 10);
    ++tested;
  }
  EXPECT_GT(tested, 200);
}

TEST(ExactTest, IsExactAtTheLeastEffortWhereTheSortsAreNot) {
  int sorts_fell_short = 0;
  for (int seed = 0; seed < 60; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = TangledGraph(seed);
    ExpectExact(graph, /*effort=*/0);
    const std::vector<MethodPeak> methods = Must(ReorderForMemory(graph)).methods;
    const Bytes sorted = std::min({methods[0].peak, methods[1].peak, methods[2].peak});
    sorts_fell_short += sorted > methods[3].peak ? 1 : 0;
  }
  EXPECT_GT(sorts_fell_short, 15);
}

TEST(ExactTest, WithCollectivesInOrderThePeakIsTheirBestAndTheBoundIsEveryOrders) {
  int order_cost_memory = 0;
  for (int seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Graph graph = RandomGraph(seed, {.nodes = 7, .collective_percent = 55});
    if (graph.nodes().size() > 12) continue;
    const ReorderResult result = Must(ReorderForMemory(graph, {.keep_collective_order = true}));
    EXPECT_EQ(result.peak, LowestPeak(graph, /*keep_collective_order=*/true));
    EXPECT_EQ(result.bound, LowestPeak(graph));
    order_cost_memory += result.bound < result.peak ? 1 : 0;
  }
  EXPECT_GT(order_cost_memory, 5);
}

}  // namespace
}  // namespace dovetail
