// Graphs and shorthands that the tests of streams share.

#pragma once

#include <string>

#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "testing/sketch.h"

namespace dovetail {

// "fork" feeds "long" and "short", which "join" reads.
inline Graph Diamond(int64_t short_time = 60, int64_t sync_time = 5, int occupancy = 40) {
  Sketch g({.sync_time = Nanoseconds(sync_time)});
  g.Input("x", 256).Op("fork", {.time = 10, .reads = {"x"}, .makes = 256});
  g.Op("short", {.time = short_time, .reads = {"fork"}, .makes = 256, .occupancy = occupancy});
  g.Op("long", {.time = 100, .reads = {"fork"}, .makes = 256, .occupancy = occupancy});
  g.Op("join", {.time = 10, .reads = {"short", "long"}, .makes = 256}).Output("join");
  return g.Build();
}

// Each branch makes 4 KiB of scratch and reduces it to 256 bytes, in 200 ns.
inline Graph Branches(int count) {
  Sketch g({.sync_time = Nanoseconds(1)});
  g.Input("x", 1024);
  Names tips;
  for (int i = 0; i < count; ++i) {
    const std::string scratch = "scratch" + std::to_string(i);
    tips.push_back("tip" + std::to_string(i));
    g.Op(scratch, {.time = 100, .reads = {"x"}, .makes = 4096, .occupancy = 5});
    g.Op(tips.back(), {.time = 100, .reads = {scratch}, .makes = 256, .occupancy = 5});
  }
  g.Op("join", {.time = 10, .reads = tips, .makes = 256}).Output("join");
  return g.Build();
}

inline int StreamOf(const Graph& graph, const Plan& plan, const std::string& node) {
  return plan.streams.empty() ? 0 : plan.streams[graph.FindNode(node).index()];
}

inline StorageId StorageOf(const Graph& graph, const std::string& value) {
  return graph.location(graph.FindValue(value)).storage;
}

}  // namespace dovetail
