// Sums the work that has no path to or from each of many nodes, without a table of all paths.

#pragma once

#include <vector>

#include "absl/types/span.h"
#include "dovetail/analysis/overlap.h"
#include "dovetail/ir/graph.h"
#include "ir/containers.h"

namespace dovetail::internal {

// The upper bounds of `nodes`, which are sorted and lie within `section`. Only work in the section
// counts. Windows are left empty.
std::vector<OverlapBounds> IndependentWork(const Graph& graph, IdRange<NodeId> section,
                                           absl::Span<const NodeId> nodes,
                                           const IdVector<NodeId, OpTally>& work);

}  // namespace dovetail::internal
