#include "testing/interpreter.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <stdexcept>

#include "dovetail/analysis/program.h"
#include "ir/random.h"

namespace dovetail {
namespace {

using internal::Random;

uint64_t Mix(uint64_t hash, uint64_t number) { return Random(hash ^ number).Next(); }
uint64_t HashOf(const std::string& name) { return std::hash<std::string>()(name); }

// Runs the launch program of `graph`, which is the source or was made from it. What a node
// computes depends on the source node's name and on every byte and effect that it sees.
class Machine {
 public:
  Machine(const Graph& source, const AppliedPlan& applied, const Plan& plan)
      : source_(source),
        applied_(applied),
        graph_(applied.graph),
        program_(Lower(graph_, plan).value()),
        memory_(program_.buffers.size()),
        value_for_(source.values().size()),
        seen_at_start_(source.nodes().size()),
        ended_(program_.transfers.size()) {
    for (ValueId value : graph_.values()) {
      const ValueId origin = applied.value_origins[value.index()];
      if (origin.valid()) value_for_[origin.index()] = value;
    }
    for (StorageId id : graph_.storages()) homes_.push_back({BufferId(id.index()), 0});
  }

  Observations Run() {
    for (ValueId input : source_.inputs()) {
      if (source_.value(input).alias_of.valid()) continue;
      Allocate(BufferOf(value_for_[input.index()]));
      Fill(BytesOf(input), input.index());
    }
    for (const Step& step : program_.steps) Execute(step);
    for (size_t i = 0; i < ended_.size(); ++i) End(TransferId(static_cast<int32_t>(i)));
    for (ValueId value : source_.outputs()) Observe(value);
    for (ValueId input : source_.inputs()) {
      if (source_.storage(source_.location(input).storage).kept) Observe(input);
    }
    return observations_;
  }

 private:
  struct Home {
    BufferId buffer;
    int64_t offset;
  };

  void Execute(const Step& step) {
    if (step.kind == StepKind::kAllocate) Allocate(step.buffer);
    if (step.kind == StepKind::kFree) memory_[step.buffer.index()].reset();
    if (step.kind == StepKind::kOp) RunOp(step.node);
    if (step.kind == StepKind::kPack) Pack(SourcesOf(program_.transfer(step)));
    if (step.kind == StepKind::kStart) Start(program_.transfer(step));
    if (step.kind == StepKind::kWait) End(step.transfer);
    if (step.kind == StepKind::kUnpack) {
      Unpack(SourcesOf(program_.transfer(step)), program_.transfer(step).receive);
    }
  }

  const NodeOrigin& OriginOf(NodeId node) const { return applied_.node_origins[node.index()]; }
  BufferId BufferOf(ValueId value) const {
    return homes_[graph_.location(value).storage.index()].buffer;
  }

  std::vector<NodeId> SourcesOf(const Transfer& transfer) const {
    std::vector<NodeId> sources;
    for (const Transfer::Member& member : transfer.members) {
      for (NodeId source : OriginOf(member.node).sources) sources.push_back(source);
    }
    return sources;
  }

  // None unless the transfer is a bucket that copies.
  BufferId ReceiveBuffer(const Transfer& transfer) const {
    const NodeId node = transfer.members[0].node;
    const bool spelled_out = OriginOf(node).role == NodeRole::kBucket &&
                             graph_.group(transfer.group).bucketing == Bucketing::kCopy;
    return spelled_out ? BufferOf(graph_.results(node)[0]) : transfer.receive;
  }

  void Allocate(BufferId buffer) {
    memory_[buffer.index()].emplace(program_.buffers[buffer.index()].bytes.count(), 0xdd);
  }

  absl::Span<uint8_t> BytesIn(BufferId buffer, int64_t offset, Bytes bytes) {
    std::optional<std::vector<uint8_t>>& memory = memory_[buffer.index()];
    if (!memory) throw std::logic_error("a buffer is used while it is not allocated");
    return absl::MakeSpan(*memory).subspan(offset).first(bytes.count());
  }

  absl::Span<uint8_t> BytesOf(ValueId source_value) {
    const ValueLocation& location = graph_.location(value_for_[source_value.index()]);
    const Home& home = homes_[location.storage.index()];
    return BytesIn(home.buffer, home.offset + location.offset.count(), location.bytes);
  }

  static void Fill(absl::Span<uint8_t> bytes, uint64_t seed) {
    Random random(seed);
    for (uint8_t& byte : bytes) byte = static_cast<uint8_t>(random.Next());
  }

  uint64_t Read(absl::Span<const ValueId> values) {
    uint64_t hash = 0;
    for (ValueId value : values) {
      for (const uint8_t byte : BytesOf(value)) hash = Mix(hash, byte);
    }
    return hash;
  }

  uint64_t ReadOperands(NodeId node) {
    return Mix(Read(source_.reads(node)), Mix(1, Read(source_.writes(node))));
  }
  void Observe(ValueId value) {
    observations_["value " + source_.value(value).name] = Read({value});
  }

  uint64_t Affect(NodeId node, const std::vector<std::string>& effects) {
    uint64_t hash = HashOf(source_.name(node));
    for (const std::string& effect : effects) hash = effects_[effect] = Mix(hash, effects_[effect]);
    return hash;
  }

  void WriteResults(NodeId node, uint64_t hash) {
    for (ValueId value : source_.writes(node)) Fill(BytesOf(value), hash++);
    for (ValueId value : source_.results(node)) {
      if (!source_.value(value).alias_of.valid()) Fill(BytesOf(value), hash++);
    }
  }

  void RunOp(NodeId node) {
    const auto& [role, sources] = OriginOf(node);
    if (role == NodeRole::kPack) Pack(sources);
    if (role == NodeRole::kUnpack) Unpack(sources, BufferOf(graph_.reads(node)[0]));
    if (role != NodeRole::kSame) return;
    const uint64_t hash =
        Mix(Affect(sources[0], source_.op(sources[0]).effects), ReadOperands(sources[0]));
    WriteResults(sources[0], observations_[source_.name(sources[0])] = hash);
  }

  void Pack(absl::Span<const NodeId> members) {
    for (NodeId member : members) seen_at_start_[member.index()] = ReadOperands(member);
  }

  void Start(const Transfer& transfer) {
    const std::vector<NodeId> members = SourcesOf(transfer);
    if (!ReceiveBuffer(transfer).valid()) Pack(members);
    for (NodeId member : members) {
      observations_[source_.name(member)] = Affect(member, source_.collective(member).effects);
    }
  }

  void End(TransferId id) {
    if (std::exchange(ended_[id.index()], true)) return;
    const Transfer& transfer = program_.transfers[id.index()];
    const BufferId receive = ReceiveBuffer(transfer);
    int64_t offset = 0;
    for (NodeId member : SourcesOf(transfer)) {
      const uint64_t early = seen_at_start_[member.index()];
      uint64_t& hash = observations_[source_.name(member)];
      hash = Mix(Mix(hash, early), receive.valid() ? early : ReadOperands(member));
      if (!receive.valid()) {
        WriteResults(member, hash);
        continue;
      }
      const ValueLocation& result = source_.location(source_.results(member)[0]);
      Fill(BytesIn(receive, offset, result.bytes), hash);
      if (transfer.receive.valid() && transfer.kind != CollectiveKind::kAllGather) {
        homes_[result.storage.index()] = {receive, offset};
      }
      offset += result.bytes.count();
    }
  }

  void Unpack(absl::Span<const NodeId> members, BufferId receive) {
    int64_t offset = 0;
    for (NodeId member : members) {
      const absl::Span<uint8_t> result = BytesOf(source_.results(member)[0]);
      const Bytes size(static_cast<int64_t>(result.size()));
      std::copy_n(BytesIn(receive, offset, size).begin(), result.size(), result.begin());
      offset += size.count();
    }
  }

  const Graph& source_;
  const AppliedPlan& applied_;
  const Graph& graph_;
  const Program program_;
  std::vector<std::optional<std::vector<uint8_t>>> memory_;
  std::vector<Home> homes_;         // By storage.
  std::vector<ValueId> value_for_;  // By source value.
  std::vector<uint64_t> seen_at_start_;
  std::vector<char> ended_;
  std::map<std::string, uint64_t> effects_;
  Observations observations_;
};

}  // namespace

Observations Interpret(const Graph& graph, const Plan& plan) {
  AppliedPlan same{.graph = graph};
  for (NodeId node : graph.nodes()) same.node_origins.push_back({NodeRole::kSame, {node}});
  for (ValueId value : graph.values()) same.value_origins.push_back(value);
  return Machine(graph, same, plan).Run();
}

Observations Interpret(const Graph& source, const AppliedPlan& applied) {
  return Machine(source, applied, ListedOrder(applied.graph)).Run();
}

}  // namespace dovetail
