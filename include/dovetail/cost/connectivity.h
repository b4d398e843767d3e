// How one rank of a group reaches the others, from the cluster's description alone: nothing here
// communicates or needs a GPU.
//
//   absl::StatusOr<Connectivity> seen = GroupConnectivity(cluster, {0, 1, 8, 9}, /*rank=*/0);
//   seen->hosts;          // 2
//   seen->peers[2].kind;  // LinkKind::kNetwork

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "dovetail/cost/cluster.h"

namespace dovetail {

// What a link carries in one direction. Data sheets often give the sum of both, or bits.
struct OneWayBandwidth {
  double gigabytes_per_second = 0;
};

enum class LinkKind { kSelf, kNvLink, kPcie, kNetwork };

struct PeerLink {
  int rank = 0;
  LinkKind kind = LinkKind::kSelf;
  OneWayBandwidth bandwidth{};  // The raw rate of all its links or ports; 0 for the rank itself.
  int nvlink_version = 0;
  int nvlinks = 0;  // Links into a switch are shared by all peers.
  int ports = 0;    // The NICs next to the rank's GPU.
  OneWayBandwidth port_bandwidth{};
};

struct Connectivity {
  int hosts = 0;
  int ranks_per_host = 0;  // On the host that has most.
  // The NICs next to the group's GPUs on the host that has fewest; 0 if it needs no network.
  int nics_per_host = 0;
  std::vector<PeerLink> peers{};  // In the group's order.
};

// Fails with kInvalidArgument if the cluster is not valid, a rank is repeated or outside it,
// `rank` is not in the group, or the group needs a network that the cluster lacks.
absl::StatusOr<Connectivity> GroupConnectivity(const Cluster& cluster, absl::Span<const int> ranks,
                                               int rank);

}  // namespace dovetail
