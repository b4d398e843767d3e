#include "cli/run_cli.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "testing/temp_dir.h"

namespace dovetail {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

std::string Ddp(const std::string& file) {
  return DOVETAIL_SOURCE_DIR "/examples/traces/ddp_" + file + ".json.gz";
}

TEST(AnalyzeCommand, ReportsAnExecutionTrace) {
  const CliResult result = RunCli({"analyze", Ddp("rank0.et"), "--cluster", "a100", "--json"});
  ASSERT_EQ(result.exit_code, 0) << result.err;
  EXPECT_EQ(result.Integer("collective_count"), 4);
  EXPECT_EQ(result.Integer("collective_in_bytes"), 4202496);
  EXPECT_EQ(result.Json("collective_kinds"), R"({"all_reduce":4})");
  EXPECT_THAT(result.Json("collectives"), HasSubstr(R"("independent_after":29)"));
}

TEST(AnalyzeCommand, ReportsAKinetoTraceAndKeepsItsNamesText) {
  const TempDir dir;
  const std::string trace = dir.Write("any.name", R"([
      {"ph": "X", "cat": "kernel", "name": "gemm", "ts": 0, "dur": 10},
      {"ph": "X", "cat": "kernel", "name": "nccl\u001b[2J", "ts": 6, "dur": 16}])");
  const CliResult json = RunCli({"analyze", trace, "--json"});
  EXPECT_EQ(json.Integer("nccl_kernels"), 1);
  EXPECT_EQ(json.Number("overlap_pct"), 25);
  const CliResult text = RunCli({"analyze", trace});
  EXPECT_THAT(text.out, HasSubstr("25.00%"));
  EXPECT_THAT(text.out, Not(HasSubstr("\x1b")));
}

TEST(AnalyzeCommand, RefusesOptionsThatTheFileCannotUse) {
  const std::string kineto = Ddp("rank0.kineto");
  EXPECT_EQ(RunCli({"analyze", kineto, "--start-at", "x"}).exit_code, 2);
  EXPECT_EQ(RunCli({"analyze", kineto, "--cluster", "h100"}).exit_code, 2);
  EXPECT_THAT(RunCli({"analyze", Ddp("rank0.et"), kineto}).err, HasSubstr("--kineto"));
}

TEST(ImportCommand, WritesAGraphThatAnalyzeReads) {
  const TempDir dir;
  const std::string graph = dir.Path("graph.json");
  const CliResult imported = RunCli({"import", Ddp("rank0.et"), "--kineto", Ddp("rank0.kineto"),
                                     Ddp("rank1.kineto"), "-o", graph, "--json"});
  ASSERT_EQ(imported.exit_code, 0) << imported.err;
  EXPECT_LT(imported.Integer("shortest_communication_ns"),
            imported.Integer("measured_communication_ns"));
  EXPECT_EQ(RunCli({"simulate", graph, "--json"}).Integer("step_ns"), imported.Integer("step_ns"));
  EXPECT_EQ(RunCli({"analyze", graph, "--json"}).Integer("collective_count"), 4);
  EXPECT_THAT(RunCli({"analyze", graph, "--ops", "all_reduce#244"}).out, HasSubstr("aten::mm#259"));
}

TEST(ImportCommand, ACutOffTraceExitsWithItsPlaceAndWritesNothing) {
  const TempDir dir;
  const std::string trace = dir.Write("cut.json", "{\"schema\": \"1.0.1\",\n\"nodes\": [{\"id\"");
  const CliResult result = RunCli({"import", trace, "-o", dir.Path("graph.json")});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("cut.json: line 2"));
  EXPECT_FALSE(dir.Has("graph.json"));
}

}  // namespace
}  // namespace dovetail
