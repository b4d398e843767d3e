// Makes a Graph. A host walks its IR once, in program order.
//
//   GraphBuilder builder;
//   GroupId dp = builder.AddGroup({.ranks = {0, 1, 2, 3}});
//   ValueId shard = builder.AddInput({.bytes = MiB(1)});
//   NodeId gather = builder.AddCollective({.kind = CollectiveKind::kAllGather, .group = dp,
//       .bytes = MiB(4), .reads = {shard}, .results = {{.bytes = MiB(4)}}});
//   builder.AddWait({.waits_for = gather});
//   builder.AddOutput(builder.result(gather));
//   absl::StatusOr<Graph> graph = std::move(builder).Build();

#pragma once

#include <memory>

#include "absl/status/statusor.h"
#include "dovetail/ir/graph.h"

namespace dovetail {

// No Add fails: Build() reports the first mistake, so a host checks one status.
class GraphBuilder {
 public:
  explicit GraphBuilder(GraphInfo info = {});
  GraphBuilder(GraphBuilder&&) noexcept;
  GraphBuilder& operator=(GraphBuilder&&) noexcept;
  ~GraphBuilder();

  GroupId AddGroup(Group group);
  ValueId AddInput(Value input);
  NodeId AddOp(Op op);
  NodeId AddCollective(Collective collective);
  NodeId AddWait(Wait wait);
  // An output stays live to the end.
  void AddOutput(ValueId value);

  // A result of a node added before; none if there is no such result.
  ValueId result(NodeId node, int place = 0) const;

  // Fails with kInvalidArgument, naming the node or value and the cause, on a number out of
  // range, a name used twice, a reference to something not yet added, or a node that touches a
  // collective's memory before a wait for it. Groups may still lack costs; see Price().
  // Near-linear in the graph and its dependencies.
  absl::StatusOr<Graph> Build() &&;

 private:
  std::unique_ptr<internal::GraphData> data_;
};

}  // namespace dovetail
