// Graphs as JSON. docs/formats.md describes the format and its limits.
//
//   absl::StatusOr<Graph> graph = ReadGraph("step.json.gz");
//   absl::Status status = WriteGraph("copy.json", *graph);
//
// A file keeps everything but tags, which mean something only to the process that set them.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"

namespace dovetail {

// The file may be gzipped under any name. Fails with kInvalidArgument, naming the file, the place
// and the cause.
absl::StatusOr<Graph> ReadGraph(const std::string& path);
absl::StatusOr<Graph> ParseGraph(std::string_view json);

// One node a line, and the same text for the same graph. Fails with kInvalidArgument if a name or
// label is not UTF-8 or a `meta` is not JSON. The file is replaced in one step, so a full disk or
// an interrupt leaves it as it was. A name that ends in ".gz" is compressed.
absl::Status WriteGraph(const std::string& path, const Graph& graph);
absl::StatusOr<std::string> SerializeGraph(const Graph& graph);

}  // namespace dovetail
