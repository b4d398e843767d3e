#include "dovetail/render/program_text.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "fmt/format.h"
#include "render/text.h"

namespace dovetail {
namespace {

using internal::rendering::TransferName;

struct Line {
  std::string_view verb;
  std::string object;
};

std::vector<std::string> BufferNames(const Graph& graph, const Program& program) {
  std::vector<std::string> names(program.buffers.size());
  for (const StorageId storage : graph.storages()) {
    names[storage.index()] = graph.storage_name(storage);
  }
  for (const Transfer& transfer : program.transfers) {
    if (!transfer.send.valid()) continue;
    names[transfer.send.index()] = "send buffer of " + TransferName(graph, transfer);
    names[transfer.receive.index()] = "receive buffer of " + TransferName(graph, transfer);
  }
  return names;
}

std::string DescribeOp(const Op& op) {
  return op.label.empty() ? op.name : fmt::format("{} ({})", op.name, op.label);
}

std::string DescribeTransfer(const Graph& graph, const Transfer& transfer) {
  std::string members;
  for (const Transfer::Member& member : transfer.members) {
    members += (members.empty() ? "" : ", ") + graph.name(member.node);
  }
  return fmt::format("{} ({} of {} on {})", members, Name(transfer.kind),
                     FormatBytes(transfer.bytes), graph.group(transfer.group).name);
}

std::string DescribeBuffer(const std::string& name, const Buffer& buffer) {
  const std::string place = buffer.offset ? fmt::format(" at {}", buffer.offset->count()) : "";
  return fmt::format("{} ({}){}", name, FormatBytes(buffer.bytes), place);
}

Line Describe(const Graph& graph, const Program& program, const Step& step,
              const std::vector<std::string>& buffer_names) {
  const auto transfer = [&] { return TransferName(graph, program.transfer(step)); };
  switch (step.kind) {
    case StepKind::kOp:
      return {"launch", DescribeOp(graph.op(step.node))};
    case StepKind::kPack:
      return {"pack", transfer()};
    case StepKind::kStart:
      return {"start", DescribeTransfer(graph, program.transfer(step))};
    case StepKind::kWait:
      return {"wait", "transfer " + transfer()};
    case StepKind::kUnpack:
      return {"unpack", transfer()};
    case StepKind::kLaterWait:
      return {"wait", "transfer " + transfer() + ", which has ended"};
    case StepKind::kAllocate:
      return {"allocate", DescribeBuffer(buffer_names[step.buffer.index()], program.buffer(step))};
    case StepKind::kFree:
      return {"free", buffer_names[step.buffer.index()]};
    case StepKind::kRecord:
      return {"record", fmt::format("event {}", step.event)};
    case StepKind::kWaitEvent:
      return {"wait", fmt::format("event {}", step.event)};
  }
  return {};
}

}  // namespace

std::string FormatProgram(const Graph& graph, const Program& program) {
  const std::vector<std::string> buffer_names = BufferNames(graph, program);
  int last_stream = 0;
  for (const Step& step : program.steps) last_stream = std::max(last_stream, step.stream);
  const size_t digits = std::to_string(last_stream).size();

  std::string text;
  for (const Step& step : program.steps) {
    const Line line = Describe(graph, program, step, buffer_names);
    text += fmt::format("stream {:<{}}  {:<8}  {}\n", step.stream, digits, line.verb,
                        internal::rendering::Legible(line.object));
  }
  return text;
}

}  // namespace dovetail
