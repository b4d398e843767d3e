#include <string>

#include "cli/commands.h"
#include "cli/trace_arguments.h"
#include "dovetail/io/graph_file.h"

namespace dovetail::cli {
namespace {

struct Arguments {
  std::string path;
  TraceArguments trace;
  std::string output;
};

absl::Status Run(const Arguments& args, Report& report) {
  DOVETAIL_ASSIGN_OR_RETURN(const ExecutionTrace trace, LoadExecutionTrace(args.path));
  DOVETAIL_ASSIGN_OR_RETURN(const ImportOptions options, args.trace.Load(trace));
  DOVETAIL_ASSIGN_OR_RETURN(const ImportedTrace imported,
                            InFile(args.path, ImportTrace(trace, options)));
  report.Add("nodes", "nodes", imported.graph.nodes().size());
  report.Add("collective_count", "collectives", imported.graph.collectives().size());
  DOVETAIL_RETURN_IF_ERROR(ReportImport(imported, report));
  return WriteGraph(args.output, imported.graph);
}

}  // namespace

void AddImportCommand(CommandLine& line) {
  Command& command = line.Add("import", "Make a graph of a PyTorch execution trace");
  Arguments& args = command.Run(Run);
  command.Positional("TRACE", "An execution trace", args.path).Required();
  args.trace.AddTo(command);
  command.Output("GRAPH", "Where to write the graph", args.output).Required();
}

}  // namespace dovetail::cli
