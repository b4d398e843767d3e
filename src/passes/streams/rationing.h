// Meets a memory limit by construction: the arena is laid out first, for one order, and each reuse
// of its bytes becomes an edge that any assignment of streams must then keep.

#pragma once

#include <vector>

#include "absl/types/span.h"
#include "dovetail/ir/graph.h"
#include "passes/streams/arena.h"
#include "passes/streams/lifetimes.h"
#include "passes/streams/precedence.h"

namespace dovetail::internal::streams {

enum class Spending {
  kWhereThereIsRoom,  // Much far from the peak, and nothing near it.
  kEvenly,            // A little everywhere, which is what prefetching needs.
};

// An arena for `order` on one stream. It spends the `room` on reusing bytes as late as it can,
// since that leaves streams the most freedom. If none fits, the smallest found.
Arena RationArena(const Graph& graph, const StorageUsers& users, absl::Span<const NodeId> order,
                  Bytes room, Bytes alignment, Spending spending);

// Edges, all along `order`, that put each storage's producer after the earlier users of its bytes.
std::vector<Edge> ReuseEdges(const Graph& graph, const StorageUsers& users,
                             absl::Span<const NodeId> order, const Arena& arena);

}  // namespace dovetail::internal::streams
