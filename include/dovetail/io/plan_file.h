// Plans as JSON, with their graph's names in place of ids. docs/formats.md describes the format.
//
//   absl::Status status = WritePlan("plan.json", graph, result.plan);
//   absl::StatusOr<Plan> plan = ReadPlan("plan.json", graph);
//
// Neither direction checks that a plan is legal; Verify() does.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"

namespace dovetail {

// The file may be gzipped under any name. Fails, naming the file, the place and the cause, with
// kInvalidArgument if it is malformed and with kFailedPrecondition if it names a node or a storage
// that the graph lacks.
absl::StatusOr<Plan> ReadPlan(const std::string& path, const Graph& graph);
absl::StatusOr<Plan> ParsePlan(std::string_view json, const Graph& graph);

// Fails with kFailedPrecondition on what no file can hold, such as an id of another graph, and
// with kInvalidArgument if a name is not UTF-8 or a `meta` is not JSON. The file is replaced as by
// WriteGraph().
absl::Status WritePlan(const std::string& path, const Graph& graph, const Plan& plan);
absl::StatusOr<std::string> SerializePlan(const Graph& graph, const Plan& plan);

}  // namespace dovetail
