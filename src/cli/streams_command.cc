#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"
#include "cli/cluster_option.h"
#include "cli/commands.h"
#include "dovetail/io/plan_file.h"
#include "dovetail/passes/streams.h"
#include "dovetail/render/program_text.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  GraphArgument graph;
  ClusterOption cluster;
  std::optional<std::string> output;
  StreamOptions options;
  bool no_event_reuse = false;
  bool emit = false;
};

absl::Status Emit(const Graph& graph, const Plan& plan, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Program program, Lower(graph, plan));
  const std::vector<std::string> lines =
      absl::StrSplit(FormatProgram(graph, program), '\n', absl::SkipEmpty());
  report.json().Field("program", lines);
  for (const std::string& line : lines) report.Line("{}", line);
  report.Line("");
  return absl::OkStatus();
}

absl::Status Run(const Arguments& args, Report& report) {
  if (!args.output && !args.emit) return internal::BadInput("give -o PLAN, or --emit, or both");
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.cluster.LoadPriced(args.graph, report));
  StreamOptions options = args.options;
  options.reuse_events = !args.no_event_reuse;
  const CpuTimer timer;
  DOVETAIL_ASSIGN_OR_RETURN(const StreamResult result,
                            InFile(args.graph.path, AssignStreams(graph, options)));
  const double seconds = timer.seconds();

  if (args.emit) DOVETAIL_RETURN_IF_ERROR(Emit(graph, result.plan, report));
  report.Add("input_step_ns", "simulated step on one stream", result.before.step);
  report.Add("step_ns", "simulated step", result.after.step);
  report.Add("streams", "streams", result.streams);
  report.Add("syncs", "syncs", result.after.syncs);
  report.Add("events", "events", result.after.events);
  report.Add("arena_bytes", "arena", *result.after.arena);
  report.Add("memory_bytes", "arena and inputs", result.memory);
  report.AddFingerprint(result.fingerprint);
  report.json().Field("pass_seconds", seconds);
  return args.output ? WritePlan(*args.output, graph, result.plan) : absl::OkStatus();
}

}  // namespace

void AddStreamsCommand(CommandLine& line) {
  Command& command = line.Add("streams", "Spread a graph over streams, in one safe arena");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  command.Output("PLAN", "Where to write the plan", args.output);
  command.Option("--streams", "N", "The most streams to use (default 8)", args.options.streams,
                 Integer(1, std::numeric_limits<int>::max()));
  command.Option("--memory-limit", "BYTES", "On the arena plus the inputs (default: none)",
                 args.options.memory_limit, ParseBytes);
  command.Option("--alignment", "BYTES", "Of every offset: a multiple of 256 (default 256)",
                 args.options.alignment, ParseBytes);
  AddKeepCollectiveOrder(command, args.options.keep_collective_order);
  command.Flag("--no-event-reuse", "Record each event only once", args.no_event_reuse);
  command.Flag("--emit", "Print the launch program", args.emit);
  args.cluster.AddTo(command);
}

}  // namespace dovetail::cli
