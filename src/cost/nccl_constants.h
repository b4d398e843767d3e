// The fitted constants of the NCCL model. bench/nccl/fit.cc finds them from published
// measurements. Times are in microseconds, and shares are of a link's raw rate.

#pragma once

namespace dovetail::internal {

// A generation of the links inside a node, with the GPUs that have them.
struct FabricConstants {
  double launch = 0;  // To start and end the kernel.
  double hop = 0;     // To pass a word to a neighbour, with LL.
  double share = 0;   // What a ring reaches, with Simple.
};

struct ProtocolConstants {
  double hop_factor = 0;       // A local hop, over LL's.
  double local_payload = 0;    // Its rate over Simple's, inside a node...
  double network_payload = 0;  // ...and between nodes.
  // A hop forwards a chunk only once it has all of it, and chunks grow with the message until they
  // fill the protocol's buffers. This is what a full chunk adds to a hop...
  double local_chunk = 0;
  double network_chunk = 0;
  double half_full_kib = 0;  // ...and the shard at which half of that is reached.
};

struct NcclConstants {
  FabricConstants pcie{4.4, 1.4, 0.74};
  FabricConstants nvlink2{4.5, 0.8, 0.85};
  FabricConstants nvlink3{8, 1, 0.78};
  FabricConstants nvlink4{4.5, 0.8, 0.81};
  FabricConstants nvlink5{7.6, 1.25, 0.73};
  ProtocolConstants ll{1, 0.35, 0.25, 0.5, 8, 4};
  ProtocolConstants ll128{3, 0.92, 0.8, 3, 30, 500};
  ProtocolConstants simple{5, 1, 1, 5, 100, 4000};
  double host_bridge_share = 0.45;
  double own_shard = 0.35;
  double rdma_hop = 5.5;
  double efa_hop = 28;
  double network_share = 0.96;
  double ring_unhidden = 0.3;
  double tree_local_share = 0.8;
  double tree_network_share = 0.9;
  double tree_shards = 8;
  double nvls_latency = 25;
  double nvls4_share = 0.69;
  double nvls5_share = 0.54;
  double pair_network_share = 0.5;
  double local_peer = 0.2;
  double network_peer = 3;
};

}  // namespace dovetail::internal
