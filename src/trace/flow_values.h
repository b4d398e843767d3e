// Spells a data flow out as the values of a graph.

#pragma once

#include <map>
#include <vector>

#include "dovetail/ir/graph_builder.h"
#include "trace/data_flow.h"

namespace dovetail::internal::tracing {

// Each life becomes a storage, and each part of it that is touched apart a slice.
class FlowValues {
 public:
  // Adds the lives that no entry makes to `builder` as inputs.
  FlowValues(const DataFlow& flow, GraphBuilder& builder);

  // Fills in the reads, writes and results of an Op or a Collective.
  template <typename Node>
  void Connect(const Footprint& footprint, Node& node) const {
    node.writes = ValuesOf(footprint.writes, {});
    node.reads = ValuesOf(footprint.reads, node.writes);
    for (const LifeId life : footprint.makes) node.results.push_back(NewValue(life));
  }

  // Call it once the node is added. A node cannot slice its own results, so this may add a view
  // that takes no time and does.
  void Define(const Footprint& footprint, NodeId node);

 private:
  Value NewValue(LifeId life) const { return {.bytes = flow_.lives[life].size}; }
  // Records the whole, and returns the parts of it that are touched.
  std::vector<Access> DefineWhole(LifeId life, ValueId whole);
  std::vector<ValueId> ValuesOf(const std::vector<Access>& accesses,
                                const std::vector<ValueId>& except) const;

  const DataFlow& flow_;
  GraphBuilder& builder_;
  std::map<Access, ValueId> values_;
};

}  // namespace dovetail::internal::tracing
