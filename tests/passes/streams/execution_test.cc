// Proof by running. tests/stages/threads runs these under ThreadSanitizer.

#include <algorithm>

#include "dovetail/passes/streams.h"
#include "passes/streams/graphs.h"
#include "passes/streams/threaded_executor.h"
#include "testing/matchers.h"
#include "testing/random_graph.h"

namespace dovetail {
namespace {

Execution Serial(const Graph& graph) {
  return Execute(graph, Must(Lower(graph, ListedOrder(graph))));
}

// Lower() refuses a plan with a race, so the wait comes out of the program.
Program WithoutWaitBefore(Program program, NodeId node) {
  const auto launch = std::find_if(program.steps.begin(), program.steps.end(),
                                   [&](const Step& step) { return step.node == node; });
  const auto wait =
      std::find_if(std::make_reverse_iterator(launch), program.steps.rend(),
                   [](const Step& step) { return step.kind == StepKind::kWaitEvent; });
  program.steps.erase(std::prev(wait.base()));
  return program;
}

TEST(Execution, ThreadsGetTheSerialResults) {
  int syncs = 0;
  for (int seed = 0; seed < 60; ++seed) {
    const Graph graph = RandomGraph(seed, {.nodes = 60});
    const StreamResult result =
        Must(AssignStreams(graph, {.streams = 2 + seed % 5, .reuse_events = seed % 4 != 0}));
    syncs += result.after.syncs;
    const Execution threaded = Execute(graph, Must(Lower(graph, result.plan)), {.seed = 1});
    ASSERT_EQ(threaded.seen, Serial(graph).seen) << "seed " << seed;
  }
  EXPECT_GT(syncs, 300);
}

TEST(Execution, ThreadsGetTheSerialResultsInATightArena) {
  const Graph graph = Branches(12);
  const Execution serial = Serial(graph);
  for (int scratches = 1; scratches <= 6; ++scratches) {
    const Plan plan = Must(AssignStreams(graph, {.memory_limit = KiB(5 + 4 * scratches)})).plan;
    for (uint64_t seed = 0; seed < 4; ++seed) {
      ASSERT_EQ(Execute(graph, Must(Lower(graph, plan)), {.seed = seed}).seen, serial.seen);
    }
  }
}

TEST(Execution, KeptCollectivesReallyStartInTheirListedOrder) {
  int spread = 0;
  for (int seed = 0; seed < 40; ++seed) {
    const Graph graph = RandomGraph(seed, {.collective_percent = 35});
    const Plan plan = Must(AssignStreams(graph, {.keep_collective_order = true})).plan;
    const absl::Span<const NodeId> listed = graph.collectives();
    spread += std::any_of(listed.begin(), listed.end(), [&](NodeId node) {
      return StreamOf(graph, plan, graph.name(node)) != 0;
    });
    const Execution threaded = Execute(graph, Must(Lower(graph, plan)), {.seed = 2});
    ASSERT_THAT(threaded.starts, testing::ElementsAreArray(listed)) << "seed " << seed;
  }
  EXPECT_GT(spread, 20);
}

TEST(Execution, DroppingAnySyncGivesWrongResults) {
  const Graph graph = Diamond();
  const Plan plan = Must(AssignStreams(graph)).plan;
  ASSERT_EQ(plan.syncs.size(), 2);
  for (const Sync& sync : plan.syncs) {
    const Program broken = WithoutWaitBefore(Must(Lower(graph, plan)), sync.before);
    const Execution execution =
        Execute(graph, broken, {.held = sync.after, .overtaker = sync.before});
    EXPECT_NE(execution.seen, Serial(graph).seen) << graph.name(sync.before);
  }
}

// A real data race, which tests/stages/threads expects ThreadSanitizer to report.
TEST(Execution, DISABLED_RaceOfADroppedSync) {
  const Graph graph = Diamond();
  const Program program = Must(Lower(graph, Must(AssignStreams(graph)).plan));
  const Program broken = WithoutWaitBefore(program, graph.FindNode("join"));
  ASSERT_EQ(broken.steps.size() + 1, program.steps.size());
  for (uint64_t seed = 0; seed < 20; ++seed) Execute(graph, broken, {.seed = seed});
}

}  // namespace
}  // namespace dovetail
