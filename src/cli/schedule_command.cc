#include <optional>
#include <string>

#include "cli/cluster_option.h"
#include "cli/commands.h"
#include "cli/explain_flags.h"
#include "cli/overlap_options.h"
#include "dovetail/io/plan_file.h"
#include "dovetail/passes/schedule.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  GraphArgument graph;
  std::string output;
  ClusterOption cluster;
  std::optional<Bytes> memory_limit;
  ScheduleFlags schedule;
  ExplainFlags explain;
};

void ReportBound(const ScheduleResult& result, Report& report) {
  const double gap = static_cast<double>((result.after.step - result.bound).count());
  const double share = gap > 0 ? gap / static_cast<double>(result.after.step.count()) : 0;
  report.json().Field("bound_ns", result.bound);
  report.Row({"lower bound", fmt::format("{} (no plan is more than {:.1f}% shorter)",
                                         FormatTime(result.bound), 100 * share)});
}

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.cluster.LoadPriced(args.graph, report));
  ScheduleOptions options = args.schedule.options();
  options.memory_limit = args.memory_limit;
  const CpuTimer timer;
  DOVETAIL_ASSIGN_OR_RETURN(const ScheduleResult result,
                            InFile(args.graph.path, Schedule(graph, options)));
  const double seconds = timer.seconds();
  ReportChange(result.before, result.after, result.memory_limit, report);
  ReportBound(result, report);
  report.AddFingerprint(result.fingerprint);
  report.Add("pass_seconds", "pass seconds", seconds);
  DOVETAIL_RETURN_IF_ERROR(args.explain.Explain(graph, result.plan, result.memory_limit, report));
  return WritePlan(args.output, graph, result.plan);
}

}  // namespace

void AddScheduleCommand(CommandLine& line) {
  Command& command = line.Add("schedule", "Find the order and buckets with the shortest step");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  command.Output("PLAN", "Where to write the plan", args.output).Required();
  AddMemoryLimit(command, args.memory_limit);
  args.schedule.AddTo(command);
  args.cluster.AddTo(command);
  args.explain.AddTo(command);
}

}  // namespace dovetail::cli
