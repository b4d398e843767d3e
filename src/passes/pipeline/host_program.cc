#include <utility>

#include "ir/containers.h"
#include "passes/pipeline/lineage.h"

namespace dovetail::internal {
namespace {

class Translator {
 public:
  Translator(const Lineage& lineage, const Program& program)
      : host_(lineage.host),
        graph_(lineage.current.graph),
        origins_(lineage.current),
        program_(program),
        host_buffer_({0, Count(program.buffers)}),
        transfer_led_by_(host_.nodes()) {}

  Program Run() && {
    AddBuffers();
    for (const Transfer& transfer : program_.transfers) AddTransfer(transfer);
    result_.steps.reserve(program_.steps.size());
    for (const Step& step : program_.steps) AddStep(step);
    return std::move(result_);
  }

 private:
  const NodeOrigin& OriginOf(NodeId node) const { return origins_.node_origins[node.index()]; }

  // None for a bucket's send or receive buffer.
  StorageId HostStorage(StorageId id) const {
    const Storage& storage = graph_.storage(id);
    if (!storage.value.valid()) {
      const IdRange<StorageId> made = host_.made(OriginOf(storage.producer).sources[0]);
      return made[made.size() - 1];
    }
    const ValueId value = origins_.value_origins[storage.value.index()];
    return value.valid() ? host_.location(value).storage : StorageId();
  }

  void AddBuffers() {
    for (StorageId id : host_.storages()) result_.buffers.push_back({id, host_.storage(id).bytes});
    for (StorageId id : graph_.storages()) {
      const StorageId storage = HostStorage(id);
      if (!storage.valid()) continue;
      host_buffer_[BufferId(id.index())] = BufferId(storage.index());
      result_.buffers[storage.index()].offset = program_.buffers[id.index()].offset;
    }
  }

  BufferId AddStaging(BufferId id) {
    const Buffer& buffer = program_.buffers[id.index()];
    result_.buffers.push_back({.bytes = buffer.bytes, .offset = buffer.offset});
    return host_buffer_[id] = BufferId(Count(result_.buffers) - 1);
  }

  void AddTransfer(Transfer transfer) {
    const NodeId first = transfer.members[0].node;
    if (OriginOf(first).role == NodeRole::kBucket &&
        graph_.group(transfer.group).bucketing == Bucketing::kCopy) {
      transfer.send = BufferId(graph_.used(first)[0].index());
      transfer.receive = BufferId(graph_.made(first)[0].index());
    }
    if (transfer.send.valid()) {
      transfer.send = AddStaging(transfer.send);
      transfer.receive = AddStaging(transfer.receive);
    }
    for (const Transfer::Member& member : std::exchange(transfer.members, {})) {
      for (NodeId source : OriginOf(member.node).sources) {
        transfer.members.push_back({source, host_.tag(source)});
      }
    }
    transfer_led_by_[transfer.members[0].node] = TransferId(Count(result_.transfers));
    result_.transfers.push_back(std::move(transfer));
  }

  void AddStep(Step step) {
    if (step.buffer.valid()) step.buffer = host_buffer_[step.buffer];
    if (step.node.valid()) {
      const auto& [role, sources] = OriginOf(step.node);
      // A host reads a reduction's results straight from the receive buffer.
      if (role == NodeRole::kSplit) return;
      if (role == NodeRole::kPack || role == NodeRole::kUnpack) {
        step = {.kind = role == NodeRole::kPack ? StepKind::kPack : StepKind::kUnpack,
                .stream = step.stream,
                .transfer = transfer_led_by_[sources[0]]};
      } else {
        step.node = sources[0];
        step.tag = host_.tag(step.node);
      }
    }
    result_.steps.push_back(step);
  }

  const Graph& host_;
  const Graph& graph_;
  const AppliedPlan& origins_;
  const Program& program_;
  IdVector<BufferId, BufferId> host_buffer_;
  IdVector<NodeId, TransferId> transfer_led_by_;  // By the host's node.
  Program result_;
};

}  // namespace

Program HostProgram(const Lineage& lineage, const Program& program) {
  return Translator(lineage, program).Run();
}

Plan OrderAndBuckets(const Program& program) {
  Plan plan;
  for (const Step& step : program.steps) {
    if (step.kind != StepKind::kStart) {
      if (step.node.valid()) plan.order.push_back(step.node);
      continue;
    }
    const std::vector<Transfer::Member>& members = program.transfer(step).members;
    for (const Transfer::Member& member : members) plan.order.push_back(member.node);
    if (members.size() == 1) continue;
    plan.buckets.emplace_back(plan.order.end() - Count(members), plan.order.end());
  }
  return plan;
}

}  // namespace dovetail::internal
