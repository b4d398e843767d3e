// The streams and render commands.

#include <string>

#include "cli/run_cli.h"
#include "testing/matchers.h"
#include "testing/temp_dir.h"

namespace dovetail {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr const char* kBranchy = DOVETAIL_SOURCE_DIR "/examples/graphs/hrnet_w18.inference.json.gz";
constexpr const char* kSmall =
    DOVETAIL_SOURCE_DIR "/examples/graphs/tiny-llama.fsdp8.backward.json.gz";

TEST(StreamsCommand, WritesAPlanThatSimulatesAsReported) {
  const TempDir dir;
  const std::string plan = dir.Path("plan.json");
  const CliResult made = RunCli({"streams", kBranchy, "-o", plan, "--streams", "4", "--alignment",
                                 "1KiB", "--no-event-reuse", "--json"});
  ASSERT_EQ(made.exit_code, 0) << made.err;
  EXPECT_EQ(made.Integer("streams"), 4);
  EXPECT_LT(made.Integer("step_ns"), made.Integer("input_step_ns") / 2);
  const CliResult simulated = RunCli({"simulate", kBranchy, plan, "--json"});
  for (const char* key : {"step_ns", "syncs", "events", "arena_bytes"}) {
    EXPECT_EQ(simulated.Integer(key), made.Integer(key)) << key;
  }
}

TEST(StreamsCommand, EmitsTheLaunchProgram) {
  const CliResult result = RunCli({"streams", kSmall, "--emit", "--keep-collective-order"});
  ASSERT_EQ(result.exit_code, 0) << result.err;
  for (const char* verb : {"allocate  ", "launch    ", "start     ", "wait      ", "free      "}) {
    EXPECT_THAT(result.out, HasSubstr(std::string("\nstream 0  ") + verb));
  }
}

TEST(StreamsCommand, WritesNothingWhenTheLimitIsNotMet) {
  const TempDir dir;
  const CliResult result =
      RunCli({"streams", kSmall, "-o", dir.Path("plan.json"), "--memory-limit", "1GiB"});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, HasSubstr("memory limit of 1.00 GiB"));
  EXPECT_THAT(dir.List(), IsEmpty());
}

TEST(StreamsCommand, RefusesBadUsage) {
  EXPECT_EQ(RunCli({"streams", kSmall}).exit_code, 2);
  EXPECT_EQ(RunCli({"streams", kSmall, "--emit", "--streams", "0"}).exit_code, 2);
  EXPECT_EQ(RunCli({"streams", kSmall, "--emit", "--alignment", "100"}).exit_code, 2);
}

TEST(RenderCommand, TakesTheFormatFromTheNameOrTheFlag) {
  const TempDir dir;
  const auto render = [&](const std::string& name) {
    EXPECT_EQ(RunCli({"render", kSmall, "-o", dir.Path(name)}).exit_code, 0) << name;
    return dir.Read(name);
  };
  EXPECT_THAT(render("step.SVG"), StartsWith("<svg"));
  EXPECT_THAT(render("step.json"), HasSubstr("\"traceEvents\""));
  EXPECT_THAT(render("step.dot"), StartsWith("digraph"));
  EXPECT_THAT(RunCli({"render", kSmall, "-o", "/dev/stdout", "--format", "dot"}).out,
              StartsWith("digraph"));
}

TEST(RenderCommand, RefusesANameOfNoKnownFormat) {
  const TempDir dir;
  const CliResult result = RunCli({"render", kSmall, "-o", dir.Path("step.png")});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("--format"));
  EXPECT_THAT(dir.List(), IsEmpty());
}

}  // namespace
}  // namespace dovetail
