#include "dovetail/cost/connectivity.h"

#include <algorithm>

#include "cost/group_shape.h"
#include "cost/wiring.h"
#include "ir/status.h"

namespace dovetail {
namespace {

PeerLink LinkBetween(const internal::Wiring& wiring, GpuSlot self, GpuSlot peer) {
  if (self.node == peer.node && self.gpu == peer.gpu) return {.kind = LinkKind::kSelf};
  if (const int links = wiring.NvLinks(self, peer); links > 0) {
    return {.kind = LinkKind::kNvLink,
            .bandwidth = {links * wiring.nvlink().link.gigabytes_per_second},
            .nvlink_version = wiring.nvlink().version,
            .nvlinks = links};
  }
  if (self.node == peer.node) {
    return {.kind = LinkKind::kPcie,
            .bandwidth = internal::PcieBandwidth(wiring.gpu().pcie_generation)};
  }
  const internal::NicRange nics = wiring.Nics(self);
  const int ports = nics.last - nics.first;
  const double port_rate = wiring.cluster().network->gbps_per_nic / 8;
  return {.kind = LinkKind::kNetwork,
          .bandwidth = {ports * port_rate},
          .ports = ports,
          .port_bandwidth = {port_rate}};
}

}  // namespace

absl::StatusOr<Connectivity> GroupConnectivity(const Cluster& cluster, absl::Span<const int> ranks,
                                               int rank) {
  DOVETAIL_ASSIGN_OR_RETURN(const internal::Wiring wiring, internal::Wiring::Of(cluster));
  DOVETAIL_ASSIGN_OR_RETURN(const internal::GroupShape shape, internal::ShapeOf(wiring, ranks));
  DOVETAIL_ASSIGN_OR_RETURN(const std::vector<GpuSlot> slots, wiring.Place(ranks));
  const auto self = std::ranges::find(ranks, rank);
  if (self == ranks.end()) return internal::BadInput("rank {} is not in the group", rank);

  Connectivity result{.hosts = shape.hosts,
                      .ranks_per_host = shape.ranks_per_host,
                      .nics_per_host = shape.nics_per_host};
  for (size_t peer = 0; peer < ranks.size(); ++peer) {
    result.peers.push_back(LinkBetween(wiring, slots[self - ranks.begin()], slots[peer]));
    result.peers.back().rank = ranks[peer];
  }
  return result;
}

}  // namespace dovetail
