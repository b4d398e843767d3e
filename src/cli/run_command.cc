#include <optional>
#include <string>
#include <vector>

#include "cli/cluster_option.h"
#include "cli/commands.h"
#include "dovetail/analysis/fingerprint.h"
#include "dovetail/io/plan_file.h"
#include "dovetail/io/program_file.h"
#include "dovetail/io/stage_dump.h"
#include "dovetail/passes/pipeline.h"

namespace dovetail::cli {
namespace {

struct Arguments;
using MakePass = Pass (*)(const Arguments&);

struct Arguments {
  GraphArgument graph;
  ClusterOption cluster;
  std::vector<MakePass> passes;
  std::optional<std::string> output;
  std::optional<std::string> plan;
  std::optional<std::string> dump;
  PipelineOptions options;
  int effort = ScheduleOptions().effort;
  int streams = StreamOptions().streams;
  bool no_buckets = false;
};

Pass MakeReorder(const Arguments& args) { return ReorderPass({.effort = args.effort}); }
Pass MakeBucket(const Arguments& /*args*/) { return BucketPass(); }
Pass MakeStreams(const Arguments& args) { return StreamsPass({.streams = args.streams}); }
Pass MakeSchedule(const Arguments& args) {
  ScheduleOptions options{.effort = args.effort};
  if (args.no_buckets) options.buckets.kinds.clear();
  return SchedulePass(options);
}

void AddEffect(const StageReport& stage, internal::JsonWriter& json) {
  json.Field("memory_bytes", stage.memory);
  if (!stage.score) return;
  const Score& score = *stage.score;
  json.Field("step_ns", score.step).Field("peak_bytes", score.peak);
  json.Field("transfers", score.transfers).Field("syncs", score.syncs);
  json.Field("events", score.events).FieldUnless("arena_bytes", score.arena);
}

void AddStages(const std::vector<StageReport>& stages, Report& report) {
  report.Row({"stage", "simulated step", "memory", "transfers", "syncs", "CPU time"});
  report.json().Key("stages").BeginList();
  for (const StageReport& stage : stages) {
    report.json().BeginObject().Field("name", stage.name).Field("skipped", stage.skipped);
    report.json().Field("pass_seconds", static_cast<double>(stage.cpu_time.count()) / 1e9);
    AddEffect(stage, report.json());
    report.json().End();
    const auto scored = [&](auto field) {
      return stage.score ? ForPeople(*stage.score.*field) : "-";
    };
    report.Row({stage.name, scored(&Score::step), FormatBytes(stage.memory),
                scored(&Score::transfers), scored(&Score::syncs), FormatTime(stage.cpu_time)});
    if (!stage.skipped) continue;
    Report::Warn(
        fmt::format("{} was skipped: the arena did not fit the limit after it", stage.name));
  }
  report.json().End();
}

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.cluster.LoadPriced(args.graph, report));
  std::vector<Pass> passes;
  passes.reserve(args.passes.size());
  for (const MakePass make : args.passes) passes.push_back(make(args));
  PipelineOptions options = args.options;
  if (args.dump) options.observer = DumpStagesTo(*args.dump);

  const CpuTimer timer;
  DOVETAIL_ASSIGN_OR_RETURN(const PipelineResult result,
                            InFile(args.graph.path, RunPipeline(graph, passes, options)));
  report.json().Field("pass_seconds", timer.seconds());
  DOVETAIL_ASSIGN_OR_RETURN(const uint64_t fingerprint, Fingerprint(graph, result.plan));
  if (args.plan) DOVETAIL_RETURN_IF_ERROR(WritePlan(*args.plan, graph, result.plan));
  if (args.output) DOVETAIL_RETURN_IF_ERROR(WriteProgram(*args.output, graph, result.program));

  AddEffect(result.stages.back(), report.json());
  AddStages(result.stages, report);
  report.Line("");
  report.Add("memory_limit_bytes", "memory limit", result.memory_limit);
  report.AddFingerprint(fingerprint);
  return absl::OkStatus();
}

}  // namespace

void AddRunCommand(CommandLine& line) {
  Command& command = line.Add("run", "Run several passes in a row, under one memory limit");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  const Parser<MakePass> pass = OneOf<MakePass>({{"reorder", MakeReorder},
                                                 {"bucket", MakeBucket},
                                                 {"schedule", MakeSchedule},
                                                 {"streams", MakeStreams}});
  command
      .Option("--passes", "PASS,...", "Of reorder, bucket, schedule and, as the last, streams",
              args.passes, ListOf(pass))
      .Required();
  command.Output("PROGRAM", "Where to write the launch program", args.output);
  Parameter& plan = command.Option(
      "--plan", "FILE", "Where to write its order and buckets, for check-ranks", args.plan);
  plan.is_output = true;
  command.Option("--dump", "FOLDER", "Where to write each stage's graph and plan", args.dump);
  command.Option("--memory-limit", "BYTES", "Such as 70GiB (default: the input's memory + 5%)",
                 args.options.memory_limit, ParseBytes);
  command.Option("--effort", "N", "From 0 to 9 (default 3)", args.effort, Integer(0, 9));
  command.Option("--streams", "N", "The most streams to use (default 8)", args.streams,
                 Integer(1, INT32_MAX));
  command.Flag("--no-buckets", "Keep schedule from merging collectives", args.no_buckets);
  AddKeepCollectiveOrder(command, args.options.keep_collective_order);
  args.cluster.AddTo(command);
}

}  // namespace dovetail::cli
