// Reads the command line with CLI11, runs one command, and prints its report or its failure.

#include <csignal>
#include <cstdio>
#include <exception>
#include <new>
#include <string>
#include <vector>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "cli/commands.h"
#include "dovetail/version.h"
#include "io/json_reader.h"

namespace dovetail::cli {
namespace {

using internal::BadInput;

CommandLine AllCommands() {
  CommandLine line;
  for (auto* add :
       {AddSimulateCommand, AddScheduleCommand, AddBucketCommand, AddReorderCommand,
        AddFrontierCommand, AddStreamsCommand, AddApplyCommand, AddRunCommand, AddCheckRanksCommand,
        AddCostCommand, AddClusterCommand, AddAnalyzeCommand, AddImportCommand, AddRenderCommand}) {
    add(line);
  }
  return line;
}

CLI::Option* Declare(const Parameter& parameter, CLI::App& app) {
  if (parameter.is_flag) {
    return app.add_flag(parameter.name, parameter.help)->disable_flag_override();
  }
  CLI::Option* option = app.add_option(parameter.name, CLI::callback_t(), parameter.help);
  option->type_name(parameter.value_name)->required(parameter.required);
  if (parameter.repeats) option->take_all();
  if (parameter.repeats && option->get_positional()) option->expected(1, -1)->allow_extra_args();
  return option;
}

const CLI::Option& OptionOf(const Parameter& parameter, const CLI::App& app) {
  return *app.get_option(parameter.name.substr(parameter.name.rfind(',') + 1));
}

// CLI11 would only say that the word was not expected.
absl::Status CheckCommandName(std::string_view word, const CommandLine& line) {
  std::vector<std::string_view> names;
  for (const Command& command : line.commands) {
    if (word == command.name() || word.starts_with('-')) return absl::OkStatus();
    names.push_back(command.name());
  }
  return BadInput("unknown command {}; the nearest is \"{}\", and dovetail --help lists them all",
                  internal::Quoted(word), internal::Nearest(word, names));
}

absl::Status Print(const std::string& text, std::FILE* stream) {
  const bool written = std::fwrite(text.data(), 1, text.size(), stream) == text.size();
  return written && std::fflush(stream) == 0 ? absl::OkStatus()
                                             : BadInput("cannot print the report");
}

absl::Status Run(const Command& command, const CLI::App& parsed) {
  std::FILE* stream = stdout;
  for (const Parameter& parameter : command.parameters()) {
    const CLI::Option& option = OptionOf(parameter, parsed);
    for (const std::string& text : option.results()) {
      DOVETAIL_RETURN_IF_ERROR(internal::At(option.get_name(), parameter.take(text)));
      if (parameter.is_output && text != "/dev/null" && internal::IsStandardOutput(text)) {
        stream = stderr;
      }
    }
  }
  Report report;
  DOVETAIL_RETURN_IF_ERROR(command(report));
  // NOLINTNEXTLINE(performance-move-const-arg): Json() does consume the report.
  return Print(parsed.count("--json") > 0 ? std::move(report).Json() : report.Text(), stream);
}

absl::Status ParseAndRun(int argc, char** argv) {
  const CommandLine line = AllCommands();
  CLI::App app("Hides communication behind compute, within a memory limit.", "dovetail");
  app.set_version_flag("--version", fmt::format("dovetail {}", kVersion));
  app.footer(
      "Exit status: 0 for success; 1 for an illegal plan, ranks that disagree or a limit not met;\n"
      "2 for bad input or usage.");
  app.require_subcommand(0, 1);
  for (const Command& command : line.commands) {
    CLI::App* parser = app.add_subcommand(command.name(), command.summary());
    for (const Parameter& parameter : command.parameters()) Declare(parameter, *parser);
    Declare({.name = "--json", .help = "Print the report as one JSON object", .is_flag = true},
            *parser);
  }

  if (argc > 1) DOVETAIL_RETURN_IF_ERROR(CheckCommandName(argv[1], line));
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {  // For --help or --version.
    app.exit(request);
    return absl::OkStatus();
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> chosen = app.get_subcommands();
    return BadInput("{}; see dovetail {}--help", error.what(),
                    chosen.empty() ? "" : chosen.front()->get_name() + " ");
  }
  for (const Command& command : line.commands) {
    const CLI::App& parsed = *app.get_subcommand(command.name());
    if (parsed.parsed()) return Run(command, parsed);
  }
  return BadInput("a command is needed\n\n{}", app.help());
}

int ExitStatus(const absl::Status& status) {
  if (status.ok()) return 0;
  std::fprintf(stderr, "dovetail: %s\n", Printable(internal::Message(status)).c_str());
  return absl::IsFailedPrecondition(status) || absl::IsResourceExhausted(status) ? 1 : 2;
}

}  // namespace
}  // namespace dovetail::cli

int main(int argc, char** argv) {
  // A limit on file sizes then fails the write, as a full disk does, instead of ending the program.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return dovetail::cli::ExitStatus(dovetail::cli::ParseAndRun(argc, argv));
  } catch (const std::bad_alloc&) {
    return dovetail::cli::ExitStatus(absl::InternalError("out of memory"));
  }
}
