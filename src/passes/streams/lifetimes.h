// When each storage is made, and from where on each stream its bytes are certain to be free.

#pragma once

#include <vector>

#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "ir/containers.h"
#include "passes/streams/clock_table.h"

namespace dovetail::internal::streams {

// Who touches each storage, whatever the plan.
struct StorageUsers {
  explicit StorageUsers(const Graph& graph);

  Lists<NodeId> nodes;  // Its producer, its readers and writers, and their first waits.
  // In use to the end: an output, a resident input, or held by a collective without a wait.
  IdVector<StorageId, bool> kept;
};

struct Birth {
  Position position = kEntry;
  int stream = 0;
};

struct Lifetimes {
  // Whether a node at `birth` is certain to begin after the storage's last use has ended.
  bool FreeAt(StorageId storage, Birth birth) const {
    return free_from[storage.index()][birth.stream] <= birth.position;
  }

  IdVector<StorageId, Birth> births;
  ClockTable free_from;  // By storage; kNeverReached on a stream that never learns of it.
};

// Where each node of a plan runs, and what is certain to run after it. Streams are renumbered
// densely, so that a table is as wide as the streams in use.
class HappensBefore {
 public:
  // The plan is legal and has no buckets. O((n + syncs) * streams).
  HappensBefore(const Graph& graph, const Plan& plan);

  Birth place(NodeId node) const { return places_[node]; }
  bool Ordered(NodeId first, NodeId second) const {
    return reaches_[first.index()][places_[second].stream] <= places_[second].position;
  }
  Lifetimes LifetimesOf(const Graph& graph, const StorageUsers& users) const;

 private:
  int NumberStreams(const Plan& plan);
  void Reach(NodeId later, Clock clock) const;

  IdVector<NodeId, Birth> places_;
  ClockTable reaches_;  // By node: the first position on each stream that comes after its end.
};

}  // namespace dovetail::internal::streams
