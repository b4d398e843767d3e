#include <optional>
#include <string>

#include "cli/cluster_option.h"
#include "cli/commands.h"
#include "dovetail/analysis/simulate.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  GraphArgument graph;
  std::optional<std::string> plan;
  ClusterOption cluster;
  SimulateOptions options;
};

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.cluster.LoadPriced(args.graph, report));
  DOVETAIL_ASSIGN_OR_RETURN(const Plan plan, LoadPlan(args.plan, graph));
  DOVETAIL_ASSIGN_OR_RETURN(const Score score,
                            InFile(args.graph.path, Simulate(graph, plan, args.options)));
  report.Add("step_ns", "simulated step", score.step);
  report.Add("compute_ns", "compute", score.compute);
  report.Add("exposed_ns", "exposed communication", score.exposed);
  report.Add("peak_bytes", "peak memory", score.peak);
  report.Add("transfers", "transfers", score.transfers);
  if (UsesStreams(plan)) {
    report.Add("syncs", "syncs", score.syncs);
    report.Add("events", "events", score.events);
  }
  if (score.arena) report.Add("arena_bytes", "arena", *score.arena);
  return absl::OkStatus();
}

}  // namespace

void AddSimulateCommand(CommandLine& line) {
  Command& command = line.Add("simulate", "Verify a plan and score its time and memory");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  command.Positional("PLAN", "A plan file (default: the graph's listed order)", args.plan);
  command.Option("--comm-scale", "X", "Multiply every transfer's time by this (default 1)",
                 args.options.comm_scale, Number(0, 1e6));
  args.cluster.AddTo(command);
}

}  // namespace dovetail::cli
