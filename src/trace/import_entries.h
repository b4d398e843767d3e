// ImportTrace() for an outline that is already made, saying which node each entry became.

#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "dovetail/trace/import_trace.h"
#include "trace/outline.h"

namespace dovetail::internal::tracing {

struct ImportedEntries {
  ImportedTrace imported{};
  std::vector<NodeId> nodes{};  // By entry. None for one that does nothing, such as a view.
};

absl::StatusOr<ImportedEntries> ImportEntries(const ExecutionTraceData& trace,
                                              absl::Span<const Entry> entries,
                                              const ImportOptions& options);

}  // namespace dovetail::internal::tracing
