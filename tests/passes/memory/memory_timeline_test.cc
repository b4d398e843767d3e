#include "dovetail/analysis/memory_timeline.h"

#include "dovetail/analysis/simulate.h"
#include "testing/matchers.h"
#include "testing/random_graph.h"
#include "testing/sketch.h"

namespace dovetail {
namespace {

using ::testing::ElementsAre;

TEST(MemoryTimelineTest, GivesWhatIsInUseWhileEachNodeRuns) {
  Sketch g;
  g.Donated("x", 100).Op("a", {.reads = {"x"}, .makes = 10, .workspace = 5});
  const Graph graph = g.Op("b", {.reads = {"a"}, .makes = 20}).Build();
  const MemoryTimeline memory = Must(ProfileMemory(graph, ListedOrder(graph)));
  EXPECT_THAT(memory.live, ElementsAre(Bytes(115), Bytes(30)));
  EXPECT_EQ(graph.name(memory.peak_node), "a");
  Names live;
  for (const Buffer& buffer : memory.at_peak) live.push_back(graph.storage_name(buffer.storage));
  EXPECT_THAT(live, ElementsAre("x", "a", "a:workspace"));
}

TEST(MemoryTimelineTest, APeakOfUnusedDonatedInputsHasNoNode) {
  const Graph graph = Sketch().Donated("x", 100).Op("a", {.makes = 60}).Build();
  const MemoryTimeline memory = Must(ProfileMemory(graph, ListedOrder(graph)));
  EXPECT_THAT(memory.live, ElementsAre(Bytes(60)));
  EXPECT_EQ(memory.peak, Bytes(100));
  EXPECT_FALSE(memory.peak_node.valid());
  EXPECT_EQ(memory.at_peak.at(0).bytes, Bytes(100));
}

TEST(MemoryTimelineTest, ABucketsStartCountsForItsMembersAndItsUnpackingForItsEarliestWait) {
  Sketch g;
  for (const char* name : {"a", "b"}) {
    const std::string shard = std::string(name) + " shard";
    g.Input(shard, 50);
    g.Start(name, {.kind = CollectiveKind::kAllGather, .reads = {shard}, .makes = 100});
  }
  const Graph graph = g.Wait("a").Wait("b").Output("b").Build();
  const Plan plan = PlanOf(graph, {"a", "b", "b.wait", "a.wait"}, {{"a", "b"}});
  const MemoryTimeline memory = Must(ProfileMemory(graph, plan));
  EXPECT_THAT(memory.live, ElementsAre(Bytes(400), Bytes(400), Bytes(500), Bytes(200)));
  EXPECT_EQ(graph.name(memory.peak_node), "b.wait");
  EXPECT_FALSE(memory.at_peak.at(0).storage.valid());
}

TEST(MemoryTimelineTest, ThePeakIsTheSimulatorsAndTheBuffersAtItAddUp) {
  for (int seed = 0; seed < 100; ++seed) {
    const Graph graph = RandomGraph(seed);
    const Plan plan = RandomOrder(graph, seed);
    const MemoryTimeline memory = Must(ProfileMemory(graph, plan));
    Bytes total;
    for (const Buffer& buffer : memory.at_peak) total += buffer.bytes;
    EXPECT_EQ(memory.peak, Must(Simulate(graph, plan)).peak) << seed;
    EXPECT_EQ(total, memory.peak) << seed;
  }
}

TEST(MemoryTimelineTest, RefusesAnIllegalPlan) {
  const Graph graph = Sketch().Op("a", {.makes = 1}).Op("b", {.reads = {"a"}}).Build();
  EXPECT_THAT(ProfileMemory(graph, PlanOf(graph, {"b", "a"})),
              FailsWith(absl::StatusCode::kFailedPrecondition, "comes before"));
}

}  // namespace
}  // namespace dovetail
