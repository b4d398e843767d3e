// What a command prints: one object for --json, or else a few lines for people. A command fills
// both, and the frame prints one once the command has succeeded.
//
//   report.Add("step_ns", "simulated step", score.step);  // Both at once.
//   report.json().Key("exposed").BeginList();
//   for (...) {
//     report.json().BeginObject().Field("name", name).Field("stall_ns", stall).End();
//     report.Row({name, FormatTime(stall)});
//   }
//   report.json().End();

#pragma once

#include <concepts>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dovetail/ir/units.h"
#include "fmt/format.h"
#include "io/json_writer.h"

namespace dovetail::cli {

inline std::string ForPeople(Bytes bytes) { return FormatBytes(bytes); }
inline std::string ForPeople(Nanoseconds time) { return FormatTime(time); }
inline std::string ForPeople(std::string_view text) { return std::string(text); }
inline std::string ForPeople(double number) { return fmt::format("{:.4g}", number); }
std::string ForPeople(std::integral auto number) { return fmt::format("{}", number); }

// The text with its control characters spelled out, so that a name cannot steer a terminal.
std::string Printable(std::string_view text);

class Report {
 public:
  Report() { json_.BeginObject(); }

  // Inside the report's object.
  internal::JsonWriter& json() { return json_; }

  // Rows that follow one another line up as a table.
  void Row(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  template <typename... Args>
  void Line(fmt::format_string<Args...> format, Args&&... args) {
    Row({fmt::format(format, std::forward<Args>(args)...)});
  }

  // A field for --json, and a row for people.
  template <typename T>
  void Add(std::string_view key, std::string label, const T& value) {
    json_.Field(key, value);
    Row({std::move(label), ForPeople(value)});
  }

  // As text, since a JSON reader may not hold 64 bits.
  void AddFingerprint(uint64_t fingerprint) {
    Add("fingerprint", "fingerprint", fmt::format("{:016x}", fingerprint));
  }

  // Goes to standard error at once, with --json too.
  static void Warn(std::string_view text);

  std::string Json() && { return std::move(json_).Finish(); }
  std::string Text() const;

 private:
  internal::JsonWriter json_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace dovetail::cli
