#include "cli/command.h"

#include "dovetail/analysis/verify.h"
#include "dovetail/io/graph_file.h"
#include "dovetail/io/plan_file.h"

namespace dovetail::cli {

void Command::Flag(std::string name, std::string help, bool& target) {
  const auto take = [&target](std::string_view /*text*/) {
    target = true;
    return absl::OkStatus();
  };
  Add(std::move(name), "", std::move(help), take).is_flag = true;
}

Parameter& Command::Add(std::string name, std::string value_name, std::string help,
                        std::function<absl::Status(std::string_view)> take) {
  parameters_.push_back({std::move(name), std::move(value_name), std::move(help), std::move(take)});
  return parameters_.back();
}

void GraphArgument::AddTo(Command& command) {
  command.Positional("GRAPH", "A graph file, plain or gzipped", path).Required();
}

absl::StatusOr<Graph> GraphArgument::Load() const { return ReadGraph(path); }

void AddKeepCollectiveOrder(Command& command, bool& keep) {
  command.Flag("--keep-collective-order", "Start all collectives in their listed order", keep);
}

absl::StatusOr<Plan> LoadPlan(const std::optional<std::string>& path, const Graph& graph) {
  if (!path) return ListedOrder(graph);
  DOVETAIL_ASSIGN_OR_RETURN(Plan plan, ReadPlan(*path, graph));
  DOVETAIL_RETURN_IF_ERROR(internal::At(*path, Verify(graph, plan)));
  return plan;
}

}  // namespace dovetail::cli
