// Saves each stage of a pipeline, so that the command line can replay and draw it.
//
//   RunPipeline(graph, passes, {.observer = DumpStagesTo("stages")});
//
//   dovetail simulate stages/02-schedule.graph.json stages/02-schedule.plan.json

#pragma once

#include <functional>
#include <string>

#include "absl/status/status.h"
#include "dovetail/passes/pipeline.h"

namespace dovetail {

// An observer that writes NN-PASS.graph.json, the graph that the pass was given, and
// NN-PASS.plan.json. It makes the folder, replaces files of those names and leaves others alone.
// It fails with kInvalidArgument, naming the file and the cause.
std::function<absl::Status(const Stage&)> DumpStagesTo(std::string folder);

}  // namespace dovetail
