#include <map>
#include <string>
#include <vector>

#include "cli/cluster_option.h"
#include "cli/commands.h"
#include "cli/explain_flags.h"
#include "cli/overlap_options.h"
#include "dovetail/io/plan_file.h"
#include "dovetail/passes/bucket.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  GraphArgument graph;
  std::string output;
  ClusterOption cluster;
  BucketOptions options;
  BucketFlags buckets;
  std::vector<std::vector<std::string>> members;
  ExplainFlags explain;
};

absl::StatusOr<BucketResult> RunPass(const Graph& graph, const Arguments& args) {
  BucketOptions options = args.options;
  options.buckets = args.buckets.policy;
  if (args.members.empty()) return Bucket(graph, options);
  std::map<std::string_view, NodeId> collectives;
  for (NodeId node : graph.collectives()) collectives[graph.name(node)] = node;
  std::vector<std::vector<NodeId>> buckets;
  for (const std::vector<std::string>& names : args.members) {
    buckets.emplace_back();
    for (const std::string& name : names) {
      if (!collectives.contains(name))
        return internal::BadInput("--members: no collective is named \"{}\"", name);
      buckets.back().push_back(collectives[name]);
    }
  }
  return BucketAsListed(graph, buckets, options);
}

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Graph graph, args.cluster.LoadPriced(args.graph, report));
  const CpuTimer timer;
  DOVETAIL_ASSIGN_OR_RETURN(const BucketResult result,
                            InFile(args.graph.path, RunPass(graph, args)));
  const double seconds = timer.seconds();
  ReportChange(result.before, result.after, result.memory_limit, report);
  report.Add("buckets", "buckets", result.plan.buckets.size());
  report.Add("pass_seconds", "pass seconds", seconds);
  DOVETAIL_RETURN_IF_ERROR(args.explain.Explain(graph, result.plan, result.memory_limit, report));
  return WritePlan(args.output, graph, result.plan);
}

}  // namespace

void AddBucketCommand(CommandLine& line) {
  Command& command = line.Add("bucket", "Merge collectives, and keep the order of the ops");
  Arguments& args = command.Run(Run);
  args.graph.AddTo(command);
  command.Output("PLAN", "Where to write the plan", args.output).Required();
  AddMemoryLimit(command, args.options.memory_limit);
  args.buckets.AddTo(command);
  command.Repeated("--members", "A,B,...",
                   "Make exactly this bucket, whether or not it pays; give it once for each",
                   args.members, ListOf(ParseText));
  AddKeepCollectiveOrder(command, args.options.keep_collective_order);
  args.cluster.AddTo(command);
  args.explain.AddTo(command);
}

}  // namespace dovetail::cli
