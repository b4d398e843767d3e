#include "dovetail/trace/traced_overlap.h"

#include <array>

#include "testing/matchers.h"
#include "trace/trace_sketch.h"

namespace dovetail {
namespace {

using ::testing::ElementsAre;
using Counts = std::array<int, 3>;  // The window, and the independent ops before and after.

std::vector<Counts> CountsOf(const ExecutionTrace& trace, const ImportOptions& options = {}) {
  std::vector<Counts> counts;
  for (const TracedCollective& c : Must(AnalyzeExecutionTrace(trace, options)).collectives) {
    counts.push_back(
        {c.bounds.window.ops, c.bounds.independent_before.ops, c.bounds.independent_after.ops});
  }
  return counts;
}

std::vector<Counts> CountsOfRecorded(const std::string& name) {
  return CountsOf(Must(ReadExecutionTrace(Recorded(name))));
}

TEST(TracedOverlap, RecordedDdp) {
  EXPECT_THAT(CountsOfRecorded("ddp_rank0.et"),
              ElementsAre(Counts{6, 1, 29}, Counts{6, 5, 23}, Counts{5, 9, 17}, Counts{6, 12, 12}));
}

// Here gloo garbles the stated parents, has a worker thread, and a wait is inside its consumer.
TEST(TracedOverlap, RecordedFunctionalCollectives) {
  EXPECT_THAT(CountsOfRecorded("functional_rank0.et"),
              ElementsAre(Counts{2, 0, 4}, Counts{0, 0, 2}, Counts{1, 2, 4}, Counts{1, 4, 2},
                          Counts{1, 0, 1}));
}

TEST(TracedOverlap, RecordedClassicCollectives) {
  const TracedOverlap overlap =
      Must(AnalyzeExecutionTrace(Must(ReadExecutionTrace(Recorded("async_c10d_rank0.et")))));
  EXPECT_EQ(overlap.compute_ops, 17);
  EXPECT_EQ(overlap.work_ops, 12);
  ASSERT_EQ(overlap.collectives.size(), 7);
  EXPECT_EQ(overlap.collectives[0].bounds.window.ops, 4);
  EXPECT_EQ(overlap.collectives[0].window_stop, WindowStop::kConsumer);
  const TracedCollective& gather = overlap.collectives[2];
  EXPECT_EQ(gather.kind, "all_gather");
  EXPECT_EQ(gather.in_bytes, KiB(512));
  EXPECT_EQ(gather.out_bytes, MiB(1));
  EXPECT_EQ(gather.window_stop, WindowStop::kBlocking);
}

TEST(TracedOverlap, BothLayoutsEndAWindowAtAnyWaitOrTheNextCollective) {
  for (const Layout layout : {Layout::kFlat, Layout::kAttributes}) {
    ExecutionSketch t(layout);
    t.AllReduce(Tensor(1, 8)).Op("a", {}, {Tensor(3, 8)});
    t.AllReduce(Tensor(2, 8)).Op("b", {}, {Tensor(4, 8)}).WaitFor(99).Op("c", {}, {Tensor(5, 8)});
    EXPECT_THAT(CountsOf(t.Read()), ElementsAre(Counts{1, 0, 3}, Counts{1, 1, 2}));
  }
}

TEST(TracedOverlap, ViewsAndOtherSlicesAreNoConsumers) {
  ExecutionSketch t;
  t.AllReduce(Tensor(1, 8)).View(Tensor(1, 16), Tensor(1, 8, 8));
  t.InPlace(Tensor(1, 8, 8), Tensor(2, 8)).Op("reads", {Tensor(1, 1, 7)}, {Tensor(3, 1)});
  EXPECT_EQ(CountsOf(t.Read()).at(0)[0], 1);
}

TEST(TracedOverlap, ARecycledStorageIdIsANewBuffer) {
  ExecutionSketch t;
  t.AllReduce(Tensor(1, 8)).Op("makes", {}, {Tensor(1, 8)}).Op("uses", {Tensor(1, 8)}, {});
  EXPECT_THAT(CountsOf(t.Read()), ElementsAre(Counts{2, 0, 2}));
}

TEST(TracedOverlap, AViewThatCopiesIsWork) {
  ExecutionSketch t;
  t.AllReduce(Tensor(1, 8));
  t.Enter("aten::contiguous", "(Tensor(a) self) -> Tensor(a)", {Tensor(2, 8)}, {Tensor(3, 8)});
  t.Op("aten::clone", {Tensor(2, 8)}, {Tensor(3, 8)}).Leave();
  EXPECT_THAT(CountsOf(t.Read()), ElementsAre(Counts{1, 0, 1}));
}

TEST(TracedOverlap, ACustomFunctionWritesWhatItAllocates) {
  ExecutionSketch t;
  t.Op("feeds", {}, {Tensor(1, 8)}).Op("apart", {}, {Tensor(5, 8)});
  t.Enter("FusedNorm", "", {Tensor(1, 8)}).Empty(Tensor(2, 8)).Leave().AllReduce(Tensor(2, 8));
  EXPECT_THAT(CountsOf(t.Read()), ElementsAre(Counts{0, 1, 0}));
}

ExecutionSketch TwoStepsOnTwoThreads() {
  ExecutionSketch t;
  t.Enter("ProfilerStep#1").AllReduce(Tensor(1, 8)).Op("a", {}, {Tensor(3, 8)}).Leave();
  t.Enter("ProfilerStep#2").Op("b", {}, {Tensor(4, 8)}).AllReduce(Tensor(2, 8));
  t.OnThread(2).Op("c", {}, {Tensor(5, 8)}).OnThread(1).Leave();
  return t;
}

TEST(TracedOverlap, TheUpperBoundStaysWithinAStep) {
  EXPECT_THAT(CountsOf(TwoStepsOnTwoThreads().Read()),
              ElementsAre(Counts{2, 0, 1}, Counts{1, 1, 1}));
}

TEST(TracedOverlap, MarkersAndThreadsSelectAPart) {
  const ExecutionTrace trace = TwoStepsOnTwoThreads().Read();
  EXPECT_THAT(CountsOf(trace, {.start_at = "Step#2"}), ElementsAre(Counts{1, 1, 1}));
  EXPECT_THAT(CountsOf(trace, {.start_at = "Step", .stop_at = "Step"}),
              ElementsAre(Counts{1, 0, 1}));
  EXPECT_THAT(CountsOf(trace, {.start_at = "Step#2", .skip_threads = {2}}),
              ElementsAre(Counts{0, 1, 0}));
  EXPECT_THAT(AnalyzeExecutionTrace(trace, {.start_at = "Step#3"}),
              FailsWith(absl::StatusCode::kInvalidArgument, R"("Step#3")"));
  EXPECT_THAT(AnalyzeExecutionTrace(trace, {.skip_threads = {7}}),
              FailsWith(absl::StatusCode::kInvalidArgument, "threads are 1, 2"));
}

TEST(TracedOverlap, NcclsOwnRecordCountsWhereThereIsNoC10dOp) {
  // The sequence number and the group are pairs, and the group's ranks are 1, 3, 5 and 7.
  const TraceValue none{"[]", "GenericList[]"};
  ExecutionSketch t;
  t.Enter("record_param_comms", "",
          {Tensor(1, 8),
           {"[5,false]", "Tuple[Int,Bool]"},
           {R"(["2","ep"])", "Tuple[String,String]"},
           {"0"},
           {R"("all_to_allv")", "String"},
           none,
           none,
           {"1"},
           {"2"},
           {"4"}},
          {Tensor(2, 16)});
  t.Enter("nccl:all_to_all", "", {Tensor(1, 8)}).Leave().Leave().WaitFor(5);
  const TracedOverlap overlap = Must(AnalyzeExecutionTrace(t.Read()));
  ASSERT_EQ(overlap.collectives.size(), 1);
  EXPECT_EQ(overlap.collectives[0].kind, "all_to_all");
  EXPECT_EQ(overlap.collectives[0].group, "2");
  EXPECT_EQ(overlap.collectives[0].out_bytes, Bytes(64));
  const Graph& graph = overlap.imported.graph;
  EXPECT_THAT(graph.group(GroupId(0)).ranks, ElementsAre(1, 3, 5, 7));
  EXPECT_TRUE(graph.first_wait(graph.collectives()[0]).valid());
}

TEST(TracedOverlap, AFileSortedByIdKeepsItsNesting) {
  const auto node = [](int id, int parent) {
    return R"j({"name": "op", "op_schema": "op() -> ()", "inputs": [], "outputs": [], "id": )j" +
           std::to_string(id) + R"(, "parent": )" + std::to_string(parent) + "}";
  };
  const std::string json =
      R"({"nodes": [)" + node(3, 2) + "," + node(4, 3) + "," + node(5, 3) + "," + node(6, 2) + "]}";
  EXPECT_EQ(Must(AnalyzeExecutionTrace(Must(ReadExecutionText(json)))).compute_ops, 2);
}

}  // namespace
}  // namespace dovetail
