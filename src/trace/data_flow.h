// Which bytes each entry of an outline touches, once recycled storage ids are told apart.

#pragma once

#include <vector>

#include "absl/types/span.h"
#include "trace/execution_data.h"
#include "trace/join.h"
#include "trace/outline.h"

namespace dovetail::internal::tracing {

// One life of a storage id.
using LifeId = Id<struct LifeIdKind>;

struct Access {
  LifeId life{};
  Bytes begin{};
  Bytes end{};

  bool Overlaps(const Access& other) const {
    return life == other.life && begin < other.end && other.begin < end;
  }
  bool operator==(const Access&) const = default;
  bool operator<(const Access& other) const;
};

struct Footprint {
  std::vector<Access> reads{};
  std::vector<Access> writes{};
  std::vector<LifeId> makes{};
  Bytes workspace{};
  int waits_for = -1;  // For a wait, the entry of its collective, if that is in the outline.
  // It launches kernels but lists no tensors, so it may touch anything.
  bool unknown = false;
};

struct Life {
  Bytes size{};
  int maker = -1;  // None if it was made before the trace began, or out of its sight.
  bool on_host = false;
};

struct DataFlow {
  std::vector<Footprint> footprints;  // One for each entry.
  IdVector<LifeId, Life> lives;
};

// What the outermost ops state: each reads all its arguments, and writes those that its schema
// marks and its new results.
DataFlow StatedDataFlow(const ExecutionTraceData& trace, absl::Span<const Entry> entries);

// What a plan must respect to be safe. Views touch nothing, strided tensors cover their gaps, what
// an inner op saves for the backward pass is a result, and a kernel without a schema writes every
// argument. `times`, which may be null, tells which labels launched kernels.
DataFlow CautiousDataFlow(const ExecutionTraceData& trace, absl::Span<const Entry> entries,
                          const JoinedTimes* times);

}  // namespace dovetail::internal::tracing
