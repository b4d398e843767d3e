#include "dovetail/io/graph_file.h"
#include "dovetail/trace/import_trace.h"
#include "dovetail/trace/read_trace.h"
#include "dovetail/trace/traced_overlap.h"
#include "fuzz/fuzz.h"

namespace dovetail {

void Fuzz(std::string_view input) {
  const absl::StatusOr<ExecutionTrace> trace = ReadExecutionTrace(AsFile(input));
  if (!Succeeded(trace)) return;
  Succeeded(AnalyzeExecutionTrace(*trace));
  const absl::StatusOr<ImportedTrace> imported = ImportTrace(*trace);
  if (Succeeded(imported)) RequireOk(ParseGraph(RequireOk(SerializeGraph(imported->graph))));
}

}  // namespace dovetail
