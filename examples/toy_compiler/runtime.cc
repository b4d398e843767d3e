#include "runtime.h"

#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "heap.h"

namespace toy {
namespace {

using dovetail::BufferId;
using dovetail::Bytes;
using dovetail::NodeId;
using dovetail::Program;
using dovetail::Step;
using dovetail::StepKind;
using dovetail::Transfer;
using dovetail::ValueId;

int Words(Bytes bytes) { return static_cast<int>(bytes.count() / sizeof(Word)); }

// One order in which a device might run the streams.
std::vector<Step> Interleave(const Program& program) {
  std::map<int, std::deque<size_t>, std::greater<>> streams;
  std::map<int, size_t> latest_record;
  std::map<dovetail::TransferId, size_t> start;
  std::map<size_t, size_t> blocker;  // A step, and the one of any stream that it needs.
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    streams[step.stream].push_back(i);
    if (step.kind == StepKind::kRecord) latest_record[step.event] = i;
    if (step.kind == StepKind::kWaitEvent) blocker[i] = latest_record.at(step.event);
    // A queue takes its transfers in order, and the toy has one.
    if (step.kind == StepKind::kStart && !start.empty()) blocker[i] = start.rbegin()->second;
    if (step.kind == StepKind::kStart) start[step.transfer] = i;
    if (step.kind == StepKind::kWait) blocker[i] = start.at(step.transfer);
  }
  std::vector<Step> order;
  std::vector<bool> done(program.steps.size());
  while (order.size() < program.steps.size()) {
    for (auto& [stream, steps] : streams) {
      if (steps.empty() || (blocker.contains(steps[0]) && !done[blocker[steps[0]]])) continue;
      order.push_back(program.steps[steps[0]]);
      done[steps[0]] = true;
      steps.pop_front();
      break;
    }
  }
  return order;
}

class Machine {
 public:
  Machine(const Function& function, const dovetail::Graph& graph, const Program& program)
      : function_(function), graph_(graph), program_(program), address_(program.buffers.size()) {
    Bytes arena;
    for (const dovetail::Buffer& buffer : program.buffers) {
      if (buffer.offset) arena = std::max(arena, *buffer.offset + buffer.bytes);
    }
    if (arena > Bytes()) arena_ = heap_.Allocate(Words(arena));
  }

  std::vector<Tensor> Run(const std::vector<Tensor>& arguments) && {
    for (size_t i = 0; i < arguments.size(); ++i) {
      const ValueId input = graph_.inputs()[i];
      AddressOf(input) = heap_.Allocate(SizeOf(input));
      heap_.Store(AddressOf(input), arguments[i]);
    }
    for (const Step& step : Interleave(program_)) Take(step);
    return Load(graph_.outputs());
  }

 private:
  void Take(const Step& step) {
    switch (step.kind) {
      case StepKind::kAllocate:
        return Allocate(step.buffer, program_.buffer(step));
      case StepKind::kFree:
        if (!program_.buffer(step).offset) heap_.Free(address_[step.buffer.index()]);
        return;
      case StepKind::kOp:
        return Launch(step.node, step.tag);
      case StepKind::kPack:
        return Pack(program_.transfer(step));
      case StepKind::kWait:
        return Communicate(program_.transfer(step));
      case StepKind::kUnpack:
        return Unpack(program_.transfer(step));
      default:  // Starts and events have had their say in Interleave().
        return;
    }
  }

  void Allocate(BufferId id, const dovetail::Buffer& buffer) {
    address_[id.index()] =
        buffer.offset ? arena_ + Words(*buffer.offset) : heap_.Allocate(Words(buffer.bytes));
  }

  void Launch(NodeId node, dovetail::Tag tag) {
    const std::vector<Tensor> results =
        Compute(function_.instructions[tag], Load(graph_.reads(node)));
    for (int i = 0; i < std::ssize(results); ++i) {
      heap_.Store(AddressOf(graph_.results(node)[i]), results[i]);
    }
  }

  void Pack(const Transfer& transfer) {
    int to = address_[transfer.send.index()];
    for (const Transfer::Member& member : transfer.members) {
      const ValueId operand = graph_.reads(member.node)[0];
      heap_.Store(to, heap_.Load(AddressOf(operand), SizeOf(operand)));
      to += SizeOf(operand);
    }
  }

  void Communicate(const Transfer& transfer) {
    const Transfer::Member& first = transfer.members[0];
    if (!transfer.send.valid()) return Launch(first.node, first.tag);
    const Tensor sent = heap_.Load(address_[transfer.send.index()], SizeOf(transfer.send));
    int at = address_[transfer.receive.index()];
    heap_.Store(at, Compute(function_.instructions[first.tag], {sent})[0]);
    if (transfer.kind == dovetail::CollectiveKind::kAllGather) return;
    // A reduction's results stay where they arrive.
    for (const Transfer::Member& member : transfer.members) {
      const ValueId result = graph_.results(member.node)[0];
      AddressOf(result) = at;
      at += SizeOf(result);
    }
  }

  // The receive buffer holds rank 0's shard of every member, then rank 1's, and so on.
  void Unpack(const Transfer& transfer) {
    int from = address_[transfer.receive.index()];
    for (int rank = 0; rank < kRanks; ++rank) {
      for (const Transfer::Member& member : transfer.members) {
        const ValueId result = graph_.results(member.node)[0];
        const int shard = SizeOf(result) / kRanks;
        heap_.Store(AddressOf(result) + rank * shard, heap_.Load(from, shard));
        from += shard;
      }
    }
  }

  std::vector<Tensor> Load(absl::Span<const ValueId> values) {
    std::vector<Tensor> tensors;
    for (const ValueId value : values)
      tensors.push_back(heap_.Load(AddressOf(value), SizeOf(value)));
    return tensors;
  }

  // A program's first buffers are the graph's storages, index for index.
  int& AddressOf(ValueId value) { return address_[graph_.location(value).storage.index()]; }
  int SizeOf(ValueId value) const { return Words(graph_.location(value).bytes); }
  int SizeOf(BufferId buffer) const { return Words(program_.buffers[buffer.index()].bytes); }

  const Function& function_;
  const dovetail::Graph& graph_;
  const Program& program_;
  Heap heap_;
  int arena_ = 0;
  std::vector<int> address_;  // By buffer.
};

}  // namespace

std::vector<Tensor> Run(const Function& function, const dovetail::Graph& graph,
                        const Program& program, const std::vector<Tensor>& arguments) {
  return Machine(function, graph, program).Run(arguments);
}

}  // namespace toy
