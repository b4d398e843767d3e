// Clusters as JSON, and from what `nvidia-smi topo -m` prints. docs/cost-model.md describes both.
//
//   absl::StatusOr<Cluster> cluster = ReadCluster("cluster.json");
//   absl::StatusOr<Cluster> box = ReadTopology("topo.txt", {.gpu = "V100"});
//
// Any file may be gzipped. Readers fail with kInvalidArgument, naming the file, the place and the
// cause, and return only clusters that CheckCluster() accepts.

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dovetail/cost/cluster.h"

namespace dovetail {

absl::StatusOr<Cluster> ReadCluster(const std::string& path);
absl::StatusOr<Cluster> ParseCluster(std::string_view json);

// Both fail on a cluster that is not valid. The file is replaced as by WriteGraph().
absl::Status WriteCluster(const std::string& path, const Cluster& cluster);
absl::StatusOr<std::string> SerializeCluster(const Cluster& cluster);

// What a topology matrix does not say.
struct TopologyOptions {
  std::string gpu{};
  int nodes = 1;
  std::optional<double> gbps_per_nic{};  // Needed for several nodes. Without it, no network.
  NetworkKind network = NetworkKind::kInfiniBand;
  // By default the matrix's NICs that are nearest to some GPU, which leaves out those for storage.
  std::optional<int> nics_per_node{};
};

// A cluster of nodes like the one in the matrix. A mesh keeps its links pair by pair.
absl::StatusOr<Cluster> ReadTopology(const std::string& path, const TopologyOptions& options);
absl::StatusOr<Cluster> ParseTopology(std::string_view text, const TopologyOptions& options);

}  // namespace dovetail
