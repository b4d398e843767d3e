#include "dovetail/trace/measured_overlap.h"
#include "dovetail/trace/read_trace.h"
#include "fuzz/fuzz.h"

namespace dovetail {

void Fuzz(std::string_view input) {
  const std::string path = AsFile(input);
  Succeeded(DetectFileKind(path));
  const absl::StatusOr<KinetoTrace> trace = ReadKinetoTrace(path);
  if (!Succeeded(trace)) return;
  const DeviceActivity total = AnalyzeKinetoTrace(*trace).total;
  Require(total.exposed <= total.nccl && total.nccl <= total.span, "parts fit their whole");
}

}  // namespace dovetail
