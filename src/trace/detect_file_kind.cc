#include "dovetail/trace/read_trace.h"
#include "ir/status.h"
#include "trace/json_stream.h"

namespace dovetail {
namespace {

using internal::tracing::JsonView;

// Stops at the first member that only one kind of file has.
class KindDetector : public internal::tracing::JsonConsumer {
 public:
  Portion Wants(std::string_view key) override {
    if (key.empty() || key == "traceEvents") kind_ = FileKind::kKinetoTrace;
    if (key == "start_ts" || key == "finish_ts") kind_ = FileKind::kExecutionTrace;
    if (key == "format") return Portion::kWhole;
    return key == "nodes" ? Portion::kEachElement : Portion::kNothing;
  }

  absl::Status Consume(std::string_view key, JsonView record) override {
    if (key == "format") {
      // The graph reader has the best words for a plan, a cluster or a misspelling.
      kind_ = FileKind::kGraph;
    } else if (record["id"].integer()) {
      kind_ = FileKind::kExecutionTrace;
    }
    return absl::OkStatus();
  }

  bool done() const override { return kind_.has_value(); }
  FileKind kind() const { return *kind_; }

 private:
  std::optional<FileKind> kind_;
};

}  // namespace

absl::StatusOr<FileKind> DetectFileKind(const std::string& path) {
  KindDetector detector;
  DOVETAIL_RETURN_IF_ERROR(internal::tracing::StreamJson(path, {}, detector));
  if (detector.done()) return detector.kind();
  return internal::BadInput(
      R"({}: not a graph (which has a "format"), an execution trace ("nodes" with ids) or a )"
      R"(Kineto trace ("traceEvents"))",
      path);
}

}  // namespace dovetail
