#include <string>

#include "cli/commands.h"
#include "dovetail/analysis/apply_plan.h"
#include "dovetail/io/graph_file.h"
#include "dovetail/io/plan_file.h"
#include "ir/containers.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  GraphArgument graph;
  std::string plan;
  std::string output;
};

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.graph.Load());
  DOVETAIL_ASSIGN_OR_RETURN(const Plan plan, ReadPlan(args.plan, graph));
  DOVETAIL_ASSIGN_OR_RETURN(const AppliedPlan applied, InFile(args.plan, ApplyPlan(graph, plan)));
  report.Add("nodes", "nodes", applied.graph.nodes().size());
  report.Add("buckets", "buckets spelled out", internal::Count(plan.buckets));
  report.Add("transfers", "transfers", internal::Count(applied.graph.collectives()));
  return WriteGraph(args.output, applied.graph);
}

}  // namespace

void AddApplyCommand(CommandLine& line) {
  Command& command = line.Add("apply", "Rewrite a graph in a plan's order, buckets spelled out");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  command.Positional("PLAN", "A plan without streams, syncs or offsets", args.plan).Required();
  command.Output("GRAPH", "Where to write the new graph", args.output).Required();
}

}  // namespace dovetail::cli
