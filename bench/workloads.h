// Graphs for benchmarks: the real ones in examples/graphs, and generated ones of any size.

#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "dovetail/io/graph_file.h"
#include "testing/random_graph.h"

namespace dovetail {

// A benchmark of a call that fails measures nothing, so a failure ends the program.
template <typename T>
T Checked(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

inline Graph RealGraph(const std::string& name) {
  return Checked(ReadGraph(DOVETAIL_SOURCE_DIR "/examples/graphs/" + name + ".json.gz"));
}

}  // namespace dovetail
