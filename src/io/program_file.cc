#include "dovetail/io/program_file.h"

#include <string_view>
#include <utility>

#include "io/json_writer.h"
#include "io/text_file.h"

namespace dovetail {
namespace {

using internal::JsonWriter;

std::string_view NameOf(StepKind kind) {
  switch (kind) {
    case StepKind::kOp:
      return "op";
    case StepKind::kPack:
      return "pack";
    case StepKind::kStart:
      return "start";
    case StepKind::kWait:
      return "wait";
    case StepKind::kUnpack:
      return "unpack";
    case StepKind::kLaterWait:
      return "later_wait";
    case StepKind::kAllocate:
      return "allocate";
    case StepKind::kFree:
      return "free";
    case StepKind::kRecord:
      return "record";
    case StepKind::kWaitEvent:
      return "wait_event";
  }
  return "";
}

template <typename Kind>
void WriteIndex(JsonWriter& json, std::string_view key, Id<Kind> id) {
  if (id.valid()) json.Field(key, id.index());
}

void Write(JsonWriter& json, const Graph& graph, const Buffer& buffer) {
  if (buffer.storage.valid()) json.Field("storage", graph.storage_name(buffer.storage));
  json.Field("bytes", buffer.bytes).FieldUnless("offset", buffer.offset);
}

void Write(JsonWriter& json, const Graph& graph, const Transfer& transfer) {
  json.Field("collective", Name(transfer.kind)).Field("group", graph.group(transfer.group).name);
  json.Field("bytes", transfer.bytes).Key("members").BeginList();
  for (const Transfer::Member& member : transfer.members) json.Value(graph.name(member.node));
  json.End();
  WriteIndex(json, "send", transfer.send);
  WriteIndex(json, "receive", transfer.receive);
}

void Write(JsonWriter& json, const Graph& graph, const Step& step) {
  json.Field("kind", NameOf(step.kind)).Field("stream", step.stream);
  if (step.node.valid()) json.Field("node", graph.name(step.node));
  WriteIndex(json, "transfer", step.transfer);
  WriteIndex(json, "buffer", step.buffer);
  if (step.kind == StepKind::kRecord || step.kind == StepKind::kWaitEvent) {
    json.Field("event", step.event);
  }
}

}  // namespace

absl::StatusOr<std::string> SerializeProgram(const Graph& graph, const Program& program) {
  JsonWriter json;
  json.BeginObject(JsonWriter::kOnePerLine).Field("format", "dovetail.program").Field("version", 1);
  const auto write_list = [&](std::string_view key, const auto& items) {
    json.Key(key).BeginList(JsonWriter::kOnePerLine);
    for (const auto& item : items) {
      Write(json.BeginObject(), graph, item);
      json.End();
    }
    json.End();
  };
  write_list("buffers", program.buffers);
  write_list("transfers", program.transfers);
  write_list("steps", program.steps);
  return std::move(json).FinishExactly();
}

absl::Status WriteProgram(const std::string& path, const Graph& graph, const Program& program) {
  return internal::WriteSerialized(path, SerializeProgram(graph, program));
}

}  // namespace dovetail
