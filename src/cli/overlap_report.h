// What `analyze` prints for each kind of file.

#pragma once

#include "cli/report.h"
#include "dovetail/ir/graph.h"
#include "dovetail/trace/measured_overlap.h"
#include "dovetail/trace/traced_overlap.h"

namespace dovetail::cli {

void ReportGraphOverlap(const Graph& graph, Report& report);
// The ops behind the bounds of one collective.
void ReportOverlappingOps(const Graph& graph, NodeId collective, Report& report);
void ReportTracedOverlap(const TracedOverlap& overlap, Report& report);
void ReportMeasuredOverlap(const MeasuredOverlap& overlap, Report& report);

}  // namespace dovetail::cli
