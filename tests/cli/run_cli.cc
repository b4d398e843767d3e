#include "cli/run_cli.h"

#include <sys/wait.h>

#include <cstdlib>
#include <limits>
#include <stdexcept>

#include "io/json_reader.h"
#include "testing/temp_dir.h"

namespace dovetail {
namespace {

using internal::JsonObject;
using internal::JsonValue;

std::string ShellQuoted(std::string_view word) {
  std::string quoted = "'";
  for (char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

template <typename Read>
auto FromReport(const CliResult& result, const Read& read) {
  auto value =
      internal::ParseJson(result.out, [&](JsonValue root) { return read(root.UncheckedObject()); });
  if (!value.ok())
    throw std::runtime_error(value.status().ToString() + "\n" + result.out + result.err);
  return *std::move(value);
}

}  // namespace

int64_t CliResult::Integer(std::string_view key) const {
  return FromReport(*this,
                    [&](JsonObject all) { return all.Get(key).Integer(INT64_MIN, INT64_MAX); });
}

double CliResult::Number(std::string_view key) const {
  constexpr double kMax = std::numeric_limits<double>::max();
  return FromReport(*this, [&](JsonObject all) { return all.Get(key).Number(-kMax, kMax); });
}

std::string CliResult::Json(std::string_view key) const {
  return FromReport(*this, [&](JsonObject all) { return all.Get(key).Text(); });
}

std::vector<std::string> CliResult::Keys() const {
  return FromReport(*this, [](JsonObject all) {
    std::vector<std::string> keys;
    for (JsonValue member : all.value().Members()) keys.emplace_back(member.key());
    return keys;
  });
}

CliResult RunCli(const std::vector<std::string>& arguments, const std::string& setup) {
  const TempDir dir;
  std::string script =
      fmt::format("exec </dev/null >{} 2>{}\n{}\nexec {}", ShellQuoted(dir.Path("out")),
                  ShellQuoted(dir.Path("err")), setup, ShellQuoted(DOVETAIL_CLI));
  for (const std::string& argument : arguments) script += " " + ShellQuoted(argument);
  // NOLINTNEXTLINE(bugprone-command-processor): the setup is a shell script.
  const int status = std::system(script.c_str());
  const int exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  return {exit_code, dir.Read("out"), dir.Read("err")};
}

}  // namespace dovetail
