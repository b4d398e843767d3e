#include "cost/nccl_methods.h"

#include <bit>

namespace dovetail::internal {
namespace {

using enum CollectiveKind;
using enum NcclAlgorithm;
using NcclProtocol::kLl;
using NcclProtocol::kLl128;
using NcclProtocol::kSimple;

constexpr double kMicrosecond = 1000;

// No published run uses PAT, so these two are NCCL's own (graph/tuning.cc, 2.30).
constexpr double kPatShare = 0.75;
constexpr double kPatTimePerRank = 2.8;

// What an algorithm asks of the links, whatever the protocol.
struct Route {
  NcclAlgorithm algorithm = NcclAlgorithm::kNone;
  // On the longest path.
  double local_hops = 0;
  double network_hops = 0;
  // The bytes through one rank's links and through one node's NICs, for each byte of the buffer.
  double local_traffic = 0;
  double network_traffic = 0;
  double shards = 1;  // A hop carries one of so many parts of the buffer.
};

const FabricConstants& FabricOf(const GroupShape& shape, const NcclConstants& constants) {
  if (shape.nvlink_version == 0) return constants.pcie;
  if (shape.nvlink_version <= 2) return constants.nvlink2;
  if (shape.nvlink_version == 3) return constants.nvlink3;
  return shape.nvlink_version == 4 ? constants.nvlink4 : constants.nvlink5;
}

class MethodLister {
 public:
  MethodLister(const GroupShape& shape, const NcclConstants& constants)
      : shape_(shape),
        constants_(constants),
        fabric_(FabricOf(shape, constants)),
        ranks_(shape.ranks),
        levels_(std::bit_width(static_cast<unsigned>(shape.nodes)) - 1) {}

  std::vector<Method> List(CollectiveKind kind) && {
    switch (kind) {
      case kAllReduce:
      case kBarrier:
        AddRing(/*laps=*/2);
        AddTree();
        AddNvls(/*laps=*/2);
        AddNvlsTree();
        break;
      case kAllGather:
      case kReduceScatter:
        AddRing(/*laps=*/1);
        AddNvls(/*laps=*/1);
        AddPat();
        break;
      case kBroadcast:
      case kReduce:
        AddChain();
        break;
      case kAllToAll:
        AddAllToAll();
        break;
      case kPermute:
      case kSend:
      case kRecv:
        AddPair();
        break;
    }
    return std::move(methods_);
  }

 private:
  bool spans_nodes() const { return shape_.nodes > 1; }
  bool on_pcie() const { return shape_.nvlink_version == 0; }

  const ProtocolConstants& Of(NcclProtocol protocol) const {
    if (protocol == kLl) return constants_.ll;
    return protocol == kLl128 ? constants_.ll128 : constants_.simple;
  }

  double LocalTimePerByte() const {
    if (shape_.ranks_per_node == 1) return 0;
    const bool crosses_bridges = on_pcie() && shape_.ranks_per_node > 2;
    return 1 /
           (shape_.local_rate * (crosses_bridges ? constants_.host_bridge_share : fabric_.share));
  }

  double NetworkTimePerByte() const {
    return spans_nodes() ? 1 / (shape_.network_rate * constants_.network_share) : 0;
  }

  double NetworkHop() const {
    return shape_.network == NetworkKind::kEfa ? constants_.efa_hop : constants_.rdma_hop;
  }

  Method& Add(const Route& route, NcclProtocol protocol) {
    const ProtocolConstants& own = Of(protocol);
    const double hops =
        route.local_hops * fabric_.hop * own.hop_factor + route.network_hops * NetworkHop();
    const double chunks =
        route.local_hops * own.local_chunk + route.network_hops * own.network_chunk;
    return methods_.emplace_back(
        Method{.algorithm = route.algorithm,
               .protocol = protocol,
               .launch = fabric_.launch * kMicrosecond,
               .latency = hops * kMicrosecond,
               .chunk_latency = chunks * kMicrosecond,
               .half_full_bytes = own.half_full_kib * 1024 * route.shards,
               .time_per_byte =
                   std::max(route.local_traffic * LocalTimePerByte() / own.local_payload,
                            route.network_traffic * NetworkTimePerByte() / own.network_payload)});
  }

  absl::Span<const NcclProtocol> Protocols() const {
    static constexpr NcclProtocol kAll[] = {kLl, kSimple, kLl128};
    return absl::MakeConstSpan(kAll).first(on_pcie() ? 2 : 3);
  }

  // A gather or a scatter goes round once, and an all-reduce twice.
  void AddRing(int laps) {
    const double steps = laps * (ranks_ - 1);
    const double crossings = laps * (shape_.nodes - 1);
    const Route route{.algorithm = kRing,
                      .local_hops = steps - crossings,
                      .network_hops = crossings,
                      .local_traffic = (steps + constants_.own_shard) / ranks_,
                      .network_traffic = steps / ranks_,
                      .shards = ranks_};
    for (const NcclProtocol protocol : Protocols()) {
      Add(route, protocol).unhidden = spans_nodes() ? constants_.ring_unhidden : 1;
    }
  }

  // Up and down a chain inside each node, and two binary trees between the nodes.
  Route TreeRoute() const {
    return {.algorithm = kTree,
            .local_hops = 2.0 * (shape_.ranks_per_node - 1),
            .network_hops = 2.0 * levels_,
            .local_traffic = 2 / constants_.tree_local_share,
            .network_traffic = (shape_.nodes == 2 ? 1 : 2) / constants_.tree_network_share,
            .shards = constants_.tree_shards};
  }

  void AddTree() {
    for (const NcclProtocol protocol : Protocols()) Add(TreeRoute(), protocol);
  }

  // The switch does the work of the local hops.
  void AddThroughSwitch(const Route& route) {
    Method& method = Add(route, kSimple);
    method.latency += constants_.nvls_latency * kMicrosecond;
  }

  double SwitchTraffic(int laps) const {
    const double share =
        shape_.nvlink_version == 4 ? constants_.nvls4_share : constants_.nvls5_share;
    return (1 + (laps - 1.0) / shape_.ranks_per_node) * fabric_.share / share;
  }

  void AddNvls(int laps) {
    if (!shape_.nvls || shape_.ranks_per_node <= 2 || (spans_nodes() && !shape_.sharp)) return;
    AddThroughSwitch({.algorithm = kNvls,
                      .local_hops = 2,
                      .network_hops = spans_nodes() ? 2.0 : 0.0,
                      .local_traffic = SwitchTraffic(laps),
                      .network_traffic = 1,
                      .shards = constants_.tree_shards});
  }

  void AddNvlsTree() {
    if (!shape_.nvls || shape_.ranks_per_node <= 2 || !spans_nodes()) return;
    Route route = TreeRoute();
    route.algorithm = kNvlsTree;
    route.local_hops = 2;
    route.local_traffic = SwitchTraffic(/*laps=*/2);
    AddThroughSwitch(route);
  }

  void AddPat() {
    if (shape_.ranks_per_node > 1) return;
    const Route route{.algorithm = kPat,
                      .network_hops = 1.0 * levels_,
                      .network_traffic = (ranks_ - 1) / ranks_ / kPatShare,
                      .shards = ranks_};
    Add(route, kSimple).latency += kPatTimePerRank * ranks_ * kMicrosecond;
  }

  void AddChain() {
    const Route route{.algorithm = kRing,
                      .local_hops = ranks_ - shape_.nodes,
                      .network_hops = shape_.nodes - 1.0,
                      .local_traffic = 1,
                      .network_traffic = 1};
    for (const NcclProtocol protocol : Protocols()) {
      Method& method = Add(route, protocol);
      method.latency /= ranks_ - 1;
    }
  }

  void AddPointToPoint(Route route, int local_peers, int network_peers) {
    route.algorithm = kPointToPoint;
    route.local_hops = 2;
    route.network_hops = spans_nodes() ? 1 : 0;
    const double posting =
        local_peers * constants_.local_peer + network_peers * constants_.network_peer;
    for (const NcclProtocol protocol : {kLl, kSimple}) {
      Add(route, protocol).latency += posting * kMicrosecond;
    }
  }

  void AddAllToAll() {
    const int local = shape_.ranks_per_node;
    const int remote = shape_.ranks - local;
    AddPointToPoint({.local_traffic = (local - 1 + constants_.own_shard) / ranks_,
                     .network_traffic = remote / ranks_ * local / constants_.tree_network_share,
                     .shards = ranks_},
                    local - 1, remote);
  }

  void AddPair() {
    const double nics_over_own = spans_nodes() ? shape_.network_rate / shape_.rank_network_rate : 0;
    AddPointToPoint(
        {.local_traffic = 1, .network_traffic = nics_over_own / constants_.pair_network_share},
        spans_nodes() ? 0 : 1, spans_nodes() ? 1 : 0);
  }

  const GroupShape& shape_;
  const NcclConstants& constants_;
  const FabricConstants& fabric_;
  const double ranks_;
  const int levels_;  // Of a binary tree over the nodes.
  std::vector<Method> methods_;
};

}  // namespace

std::vector<Method> MethodsFor(const GroupShape& shape, CollectiveKind kind,
                               const NcclConstants& constants) {
  if (shape.ranks == 1) return {Method{}};
  return MethodLister(shape, constants).List(kind);
}

}  // namespace dovetail::internal
