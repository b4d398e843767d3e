#include "cli/commands.h"
#include "cost/wiring.h"
#include "dovetail/io/cluster_file.h"
#include "ir/limits.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  std::string topology;
  TopologyOptions options;
  std::string output;
};

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const Cluster cluster, ReadTopology(args.topology, args.options));
  report.Add("nodes", "nodes", cluster.nodes);
  report.Add("gpus_per_node", "GPUs per node", cluster.gpus_per_node);
  report.Add("links_per_gpu", "NVLinks per GPU", cluster.intra_node.links_per_gpu.value_or(0));
  report.Add("nics_per_node", "NICs per node",
             cluster.network ? cluster.network->nics_per_node : 0);
  return WriteCluster(args.output, cluster);
}

}  // namespace

void AddClusterCommand(CommandLine& line) {
  Command& command = line.Add("cluster", "Make a cluster file from nvidia-smi's topology matrix");
  Arguments& args = command.Run(Run);
  TopologyOptions& options = args.options;
  command.Positional("TOPOLOGY", "The output of `nvidia-smi topo -m`", args.topology).Required();
  command.Output("CLUSTER", "Where to write the cluster", args.output).Required();
  command.Option("--gpu", "NAME", "Such as H100, or as nvidia-smi names it", options.gpu)
      .Required();
  command.Option("--nodes", "N", "How many such nodes there are (default 1)", options.nodes,
                 Integer(1, internal::kMaxRanks));
  command.Option("--gbps-per-nic", "RATE", "Gigabits a second each way; needed for several nodes",
                 options.gbps_per_nic, Number(internal::kMinGbpsPerNic, internal::kMaxGbpsPerNic));
  command.Option("--nics-per-node", "N", "By default those that are nearest to a GPU",
                 options.nics_per_node, Integer(1, internal::kMaxNicsPerNode));
  command.Option("--network", "KIND", "infiniband (default), roce, efa or slingshot",
                 options.network,
                 OneOf<NetworkKind>({{"infiniband", NetworkKind::kInfiniBand},
                                     {"roce", NetworkKind::kRoce},
                                     {"efa", NetworkKind::kEfa},
                                     {"slingshot", NetworkKind::kSlingshot}}));
}

}  // namespace dovetail::cli
