#include "fitting.h"

namespace dovetail::internal {

// Priors are NCCL's own planning figures (graph/tuning.cc and graph/topo.h, 2.30) where it has
// one, and round numbers elsewhere.
std::vector<Knob> KnobsOf(NcclConstants& constants) {
  constexpr double kAny = 1e9;
#define KNOB(field, prior, most) \
  Knob { #field, &constants.field, prior, most }
  return {
      KNOB(pcie.launch, 6.6, kAny),    KNOB(pcie.hop, 1, kAny),
      KNOB(pcie.share, 0.76, 1),       KNOB(nvlink2.launch, 6.6, kAny),
      KNOB(nvlink2.hop, 0.6, kAny),    KNOB(nvlink2.share, 0.8, 1),
      KNOB(nvlink3.launch, 6.6, kAny), KNOB(nvlink3.hop, 0.6, kAny),
      KNOB(nvlink3.share, 0.8, 1),     KNOB(nvlink4.launch, 6.6, kAny),
      KNOB(nvlink4.hop, 0.6, kAny),    KNOB(nvlink4.share, 0.82, 1),
      KNOB(nvlink5.launch, 6.6, kAny), KNOB(nvlink5.hop, 0.6, kAny),
      KNOB(nvlink5.share, 0.8, 1),     KNOB(host_bridge_share, 0.5, 1),
      KNOB(own_shard, 0.5, kAny),      KNOB(simple_hop_factor, 5.7, kAny),
      KNOB(rdma_hop, 5, kAny),         KNOB(efa_hop, 14, kAny),
      KNOB(network_share, 1, 1),       KNOB(fan_share, 0.92, 1),
      KNOB(local_packets, 0.5, kAny),  KNOB(network_packets, 10, kAny),
      KNOB(packets_kib, 4, kAny),      KNOB(pipeline, 20, kAny),
      KNOB(window_mib, 4, kAny),       KNOB(half_full_mib, 4, kAny),
      KNOB(nvls_latency, 25, kAny),    KNOB(nvls4_share, 0.7, 1),
      KNOB(nvls5_share, 0.59, 1),      KNOB(local_peer, 0.3, kAny),
      KNOB(network_peer, 3, kAny),
  };
#undef KNOB
}

}  // namespace dovetail::internal
