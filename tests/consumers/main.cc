// consumer GRAPH: prints the graph's launch program.

#include <iostream>
#include <string>

#include "dovetail/io/graph_file.h"
#include "dovetail/io/program_file.h"
#include "planner.h"

namespace {

absl::StatusOr<std::string> Compile(const std::string& path) {
  const absl::StatusOr<dovetail::Graph> graph = dovetail::ReadGraph(path);
  if (!graph.ok()) return graph.status();
  const absl::StatusOr<dovetail::PipelineResult> result = PriceAndPlan(*graph);
  if (!result.ok()) return result.status();
  return dovetail::SerializeProgram(*graph, result->program);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const absl::StatusOr<std::string> program = Compile(argv[1]);
  if (!program.ok()) {
    std::cerr << program.status() << '\n';
    return 1;
  }
  std::cout << *program;
}
