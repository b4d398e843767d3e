// The ways in which NCCL can run a transfer, each an algorithm with a protocol, and what they cost.

#pragma once

#include <algorithm>
#include <vector>

#include "absl/types/span.h"
#include "cost/group_shape.h"
#include "cost/nccl_constants.h"
#include "dovetail/cost/nccl_model.h"

namespace dovetail::internal {

// Times are in nanoseconds.
struct Method {
  NcclAlgorithm algorithm = NcclAlgorithm::kNone;
  NcclProtocol protocol = NcclProtocol::kNone;
  double launch = 0;
  double latency = 0;        // Of all hops on the longest path, for a tiny message.
  double chunk_latency = 0;  // What full chunks add to that.
  double half_full_bytes = 1;
  double time_per_byte = 0;  // On the slowest link.
  // How much of the shorter of latency and streaming is not hidden behind the longer.
  double unhidden = 1;

  // Each operation here keeps order, also when rounded, so the time never falls as `bytes` grows.
  double Time(double bytes) const {
    const double fullness = 1 - half_full_bytes / (bytes + half_full_bytes);
    const double waiting = latency + chunk_latency * fullness;
    const double streaming = bytes * time_per_byte;
    return launch + std::max(waiting, streaming) + unhidden * std::min(waiting, streaming);
  }
};

// Never empty. A group of one has a single method that costs nothing.
std::vector<Method> MethodsFor(const GroupShape& shape, CollectiveKind kind,
                               const NcclConstants& constants = {});

struct Choice {
  const Method* method = nullptr;
  double time = 0;
};

// The first of the fastest.
inline Choice Fastest(absl::Span<const Method> methods, double bytes) {
  Choice best;
  for (const Method& method : methods) {
    const double time = method.Time(bytes);
    if (best.method == nullptr || time < best.time) best = {&method, time};
  }
  return best;
}

}  // namespace dovetail::internal
