// The frame of a command. A command only describes itself, so that main.cc alone includes CLI11.
//
//   void AddReorderCommand(CommandLine& line) {
//     Command& command = line.Add("reorder", "Find the order with the lowest peak");
//     Arguments& args = command.Run(Run);  // absl::Status Run(const Arguments&, Report&)
//     args.graph.AddTo(command);
//     command.Output("PLAN", "Where to write the plan", args.output).Required();
//     command.Option("--memory-limit", "BYTES", "Such as 70GiB", args.limit, ParseBytes);
//     command.Option("--effort", "N", "From 0 to 9 (default 3)", args.effort, Integer(0, 9));
//     command.Flag("--explain", "Say why", args.explain);
//   }
//
// Every command has --json and --help. Its status becomes the exit status: 1 for
// kFailedPrecondition and kResourceExhausted, and 2 for any other failure.

#pragma once

#include <ctime>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cli/parsers.h"
#include "cli/report.h"
#include "dovetail/ir/graph.h"
#include "dovetail/ir/plan.h"
#include "io/file.h"
#include "ir/status.h"

namespace dovetail::cli {

struct Parameter {
  std::string name{};        // "--effort", "-o,--output", or "GRAPH" for a positional one.
  std::string value_name{};  // For --help.
  std::string help{};
  std::function<absl::Status(std::string_view)> take{};  // Called for each value that is given.
  bool is_flag = false;
  bool is_output = false;
  bool repeats = false;
  bool required = false;

  void Required() { required = true; }
};

// A target keeps its value if its parameter is not given. It may be a std::optional.
class Command {
 public:
  Command(std::string name, std::string summary)
      : name_(std::move(name)), summary_(std::move(summary)) {}

  // Sets what the command does, and returns the arguments for its parameters to fill.
  template <typename Arguments>
  Arguments& Run(absl::Status (*run)(const Arguments&, Report&)) {
    const auto arguments = std::make_shared<Arguments>();
    run_ = [run, arguments](Report& report) { return run(*arguments, report); };
    return *arguments;
  }

  template <typename Target, typename Parse = decltype(&ParseText)>
  Parameter& Option(std::string name, std::string value_name, std::string help, Target& target,
                    Parse parse = ParseText) {
    return Add(std::move(name), std::move(value_name), std::move(help),
               [&target, parse = std::move(parse)](std::string_view text) -> absl::Status {
                 DOVETAIL_ASSIGN_OR_RETURN(target, parse(text));
                 return absl::OkStatus();
               });
  }

  // An option that may be given many times, or the rest of the positional arguments.
  template <typename T, typename Parse = decltype(&ParseText)>
  Parameter& Repeated(std::string name, std::string value_name, std::string help,
                      std::vector<T>& targets, Parse parse = ParseText) {
    Parameter& parameter =
        Add(std::move(name), std::move(value_name), std::move(help),
            [&targets, parse = std::move(parse)](std::string_view text) -> absl::Status {
              DOVETAIL_ASSIGN_OR_RETURN(targets.emplace_back(), parse(text));
              return absl::OkStatus();
            });
    parameter.repeats = true;
    return parameter;
  }

  // Optional, like every parameter, unless it is made Required().
  template <typename Target>
  Parameter& Positional(std::string name, std::string help, Target& target) {
    return Option(std::move(name), "", std::move(help), target);
  }

  // -o. If it names standard output, the report goes to standard error.
  template <typename Target>
  Parameter& Output(std::string value_name, std::string help, Target& path) {
    Parameter& parameter = Option("-o,--output", std::move(value_name), std::move(help), path);
    parameter.is_output = true;
    return parameter;
  }

  void Flag(std::string name, std::string help, bool& target);

  const std::string& name() const { return name_; }
  const std::string& summary() const { return summary_; }
  const std::deque<Parameter>& parameters() const { return parameters_; }
  absl::Status operator()(Report& report) const { return run_(report); }

 private:
  Parameter& Add(std::string name, std::string value_name, std::string help,
                 std::function<absl::Status(std::string_view)> take);

  std::string name_;
  std::string summary_;
  std::deque<Parameter> parameters_;
  std::function<absl::Status(Report&)> run_;
};

struct CommandLine {
  std::deque<Command> commands;

  Command& Add(std::string name, std::string summary) {
    return commands.emplace_back(std::move(name), std::move(summary));
  }
};

// The GRAPH that most commands begin with. Wrap a pass in InFile(graph.path, ...), so that what it
// finds wrong with the graph names the file.
struct GraphArgument {
  std::string path;

  void AddTo(Command& command);
  absl::StatusOr<Graph> Load() const;
};

// The flag that every pass has.
void AddKeepCollectiveOrder(Command& command, bool& keep);

// The verified plan in a file, or without one the graph's listed order.
absl::StatusOr<Plan> LoadPlan(const std::optional<std::string>& path, const Graph& graph);

// For pass_seconds: the CPU time since it was made.
class CpuTimer {
 public:
  double seconds() const { return static_cast<double>(std::clock() - start_) / CLOCKS_PER_SEC; }

 private:
  std::clock_t start_ = std::clock();
};

using internal::InFile;

}  // namespace dovetail::cli
