// The up to four nodes that one collective leaves in a trace, and how they become one.

#pragma once

#include <vector>

#include "dovetail/ir/group.h"
#include "trace/call.h"
#include "trace/execution_data.h"

namespace dovetail::internal::tracing {

// Gives the node its role and its `call` if it belongs to a collective or a wait.
void ReadCommCall(JsonView record, const Call& call, TraceNode& node);

// Of a "## process_group:init ##" node. PyTorch cuts long strings short, so the last groups may be
// missing.
std::vector<DeclaredGroup> ReadDeclaredGroups(const Call& call);

// Moves what the nodes above and below each collective know into its `call`. A backend's record
// that has no collective above it becomes one.
void MergeCommCalls(ExecutionTraceData& trace);

// The graph's kind for the name in a CommCall. A gather costs about what an all-gather does, and a
// scatter what a reduce-scatter does.
CollectiveKind GraphKind(const CommCall& call);

Bytes TotalBytes(const std::vector<TracedTensor>& tensors);

}  // namespace dovetail::internal::tracing
