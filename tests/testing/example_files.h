// The graph and the plan that docs/formats.md opens with.

#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

namespace dovetail {

// 150 us as listed, and 120 us with the plan.
inline constexpr std::string_view kExampleGraph = R"({
 "format": "dovetail.graph", "version": 1, "name": "layer",
 "groups": [
  {"name": "dp", "ranks": [0, 1], "costs": {"all_gather": [[0, 10000], [2048, 60000]]}}],
 "inputs": [{"name": "shard", "bytes": 1024}, {"name": "x", "bytes": 512, "donated": true}],
 "nodes": [
  {"name": "gather", "kind": "collective", "collective": "all_gather", "group": "dp",
   "bytes": 2048, "reads": ["shard"], "results": [{"name": "w", "bytes": 2048}]},
  {"name": "wait", "kind": "wait", "waits_for": "gather"},
  {"name": "norm", "kind": "op", "time_ns": 30000, "writes": ["x"]},
  {"name": "mm", "kind": "op", "time_ns": 60000, "reads": ["x", "w"],
   "results": [{"name": "y", "bytes": 256}]}],
 "outputs": ["y"]
})";

inline constexpr std::string_view kExamplePlan =
    R"({"format": "dovetail.plan", "version": 1, "order": ["gather", "norm", "wait", "mm"]})";

// The text with the first `from` replaced, which it must have.
inline std::string Edited(std::string_view text, std::string_view from, std::string_view to) {
  const size_t place = text.find(from);
  if (place == text.npos) throw std::invalid_argument("the text lacks " + std::string(from));
  return std::string(text).replace(place, from.size(), to);
}

}  // namespace dovetail
