#include <string>

#include "cli/run_cli.h"
#include "testing/matchers.h"
#include "testing/temp_dir.h"

namespace dovetail {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// The collectives have no costs. As listed both results are live at once; in their listed order
// "small" is live while "large" runs.
constexpr char kGraph[] = R"({"format": "dovetail.graph", "version": 1,
  "groups": [{"name": "dp", "ranks": [0, 1]}],
  "inputs": [{"name": "x", "bytes": 1}],
  "nodes": [
    {"name": "first", "kind": "collective", "collective": "all_gather", "group": "dp",
     "reads": ["x"], "results": [{"name": "small", "bytes": 30}]},
    {"name": "second", "kind": "collective", "collective": "all_gather", "group": "dp",
     "reads": ["x"], "results": [{"name": "large", "bytes": 100}]},
    {"name": "wait1", "kind": "wait", "waits_for": "first"},
    {"name": "wait2", "kind": "wait", "waits_for": "second"},
    {"name": "sum", "kind": "op", "reads": ["large"], "results": [{"name": "y", "bytes": 5}]}],
  "outputs": ["small", "y"]})";

class ReorderCommandTest : public testing::Test {
 protected:
  CliResult Reorder(std::vector<std::string> flags, const char* graph = kGraph) const {
    flags.insert(flags.begin(),
                 {"reorder", dir.Write("graph.json", graph), "-o", dir.Path("plan.json")});
    return RunCli(flags);
  }

  TempDir dir;
};

TEST_F(ReorderCommandTest, ReportsEachMethodTheBoundAndWhatIsLiveAtThePeak) {
  const CliResult result = Reorder({"--json"});
  ASSERT_EQ(result.exit_code, 0) << result.err;
  EXPECT_EQ(result.Integer("input_peak_bytes"), 136);
  EXPECT_EQ(result.Integer("peak_bytes"), 106);
  EXPECT_EQ(result.Integer("bound_bytes"), 106);
  EXPECT_EQ(result.Integer("gap_bytes"), 0);
  EXPECT_GE(result.Number("pass_seconds"), 0);
  EXPECT_THAT(result.Json("methods"), AllOf(HasSubstr(R"("lpmf":136)"), HasSubstr(R"("bfs":136)"),
                                            HasSubstr(R"("dfs":136)"), HasSubstr(R"("best":106)")));
  EXPECT_EQ(result.Json("peak_node"), R"("sum")");
  EXPECT_THAT(result.Json("largest_storages"), HasSubstr(R"("name":"large")"));
  EXPECT_LT(dir.Read("plan.json").find("sum"), dir.Read("plan.json").find("first"));
}

TEST_F(ReorderCommandTest, TellsPeopleWhenNoOrderDoesBetter) {
  EXPECT_THAT(Reorder({}).out, AllOf(HasSubstr("no order does better"), HasSubstr("100 B  large")));
}

TEST_F(ReorderCommandTest, KeepingTheCollectivesInOrderShowsWhatThatCosts) {
  const CliResult result = Reorder({"--keep-collective-order", "--json"});
  EXPECT_EQ(result.Integer("peak_bytes"), 136);
  EXPECT_EQ(result.Integer("gap_bytes"), 30);
}

TEST_F(ReorderCommandTest, RunsOneSortAlone) {
  const CliResult result = Reorder({"--method", "bfs", "--json"});
  EXPECT_EQ(result.Json("methods"), R"({"bfs":136})");
  EXPECT_EQ(result.Integer("bound_bytes"), 106);
}

TEST_F(ReorderCommandTest, StopsAtAPeakThatIsGoodEnough) {
  EXPECT_EQ(Reorder({"--good-enough", "1KiB", "--json"}).Integer("peak_bytes"), 136);
}

TEST_F(ReorderCommandTest, AGraphWithoutNodesPeaksAtItsEntry) {
  const CliResult result = Reorder({"--json"}, R"({"format": "dovetail.graph", "version": 1,
      "inputs": [{"name": "x", "bytes": 7}], "nodes": []})");
  EXPECT_EQ(result.Integer("peak_bytes"), 7);
  EXPECT_EQ(result.Json("peak_node"), "null");
}

TEST_F(ReorderCommandTest, RefusesAnUnknownMethodAndWritesNothing) {
  const CliResult result = Reorder({"--method", "lpfm"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, AllOf(HasSubstr("--method"), HasSubstr("lpmf")));
  EXPECT_FALSE(dir.Has("plan.json"));
}

}  // namespace
}  // namespace dovetail
