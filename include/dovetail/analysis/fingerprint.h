// A hash of a plan's communication, which ranks compare to know that they agree.
//
//   absl::StatusOr<uint64_t> mine = Fingerprint(graph, plan);

#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

// Hashes the transfers in order: each one's kind, its group's size and turn of first use (never
// its name or ranks, which differ across a mesh), and its members' places among the graph's
// collectives and their sizes (none for all_to_all, send and recv, which may be uneven). Ranks
// that run one program must have equal fingerprints. Fails as Verify() does.
absl::StatusOr<uint64_t> Fingerprint(const Graph& graph, const Plan& plan);

}  // namespace dovetail
