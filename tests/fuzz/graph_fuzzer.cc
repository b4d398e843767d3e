#include "dovetail/analysis/simulate.h"
#include "dovetail/io/graph_file.h"
#include "fuzz/fuzz.h"

namespace dovetail {

void Fuzz(std::string_view input) {
  const absl::StatusOr<Graph> graph = ParseGraph(input);
  if (!Succeeded(graph)) return;
  const std::string text = RequireOk(SerializeGraph(*graph));
  Require(RequireOk(SerializeGraph(RequireOk(ParseGraph(text)))) == text, "a graph reads back");
  const absl::StatusOr<Score> score = Simulate(*graph, ListedOrder(*graph));
  Require(score.ok() || absl::IsInvalidArgument(score.status()), "the listed order is legal");
}

}  // namespace dovetail
