#include <vector>

#include "cli/cluster_option.h"
#include "cli/commands.h"
#include "cli/overlap_options.h"
#include "dovetail/passes/frontier.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  GraphArgument graph;
  ClusterOption cluster;
  std::vector<Bytes> limits;
  ScheduleFlags schedule;
};

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.cluster.LoadPriced(args.graph, report));
  DOVETAIL_ASSIGN_OR_RETURN(
      const std::vector<FrontierPoint> points,
      InFile(args.graph.path, Frontier(graph, {args.limits, args.schedule.options()})));
  report.Row(
      {"memory limit", "over the first", "simulated step", "saved", "exposed communication"});
  report.json().Key("points").BeginList();
  for (const auto& [limit, plan, score] : points) {
    report.Row({FormatBytes(limit), FormatBytes(limit - points[0].memory_limit),
                FormatTime(score.step), FormatTime(points[0].score.step - score.step),
                FormatTime(score.exposed)});
    report.json().BeginObject().Field("memory_limit_bytes", limit).Field("step_ns", score.step);
    report.json().Field("exposed_ns", score.exposed).Field("peak_bytes", score.peak).End();
  }
  report.json().End();
  return absl::OkStatus();
}

}  // namespace

void AddFrontierCommand(CommandLine& line) {
  Command& command = line.Add("frontier", "Show the simulated step at several memory limits");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  command.Option("--memory-limits", "BYTES,...",
                 "Such as 70GiB,72GiB (default: from the lowest peak to where more stops helping)",
                 args.limits, ListOf(ParseBytes));
  args.schedule.AddTo(command);
  args.cluster.AddTo(command);
}

}  // namespace dovetail::cli
