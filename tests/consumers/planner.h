// The part of the host that needs only dovetail::dovetail.

#pragma once

#include "dovetail/passes/pipeline.h"

// Prices the graph for a cluster, with an estimate of the host's own, and runs the whole pipeline.
absl::StatusOr<dovetail::PipelineResult> PriceAndPlan(const dovetail::Graph& graph);
