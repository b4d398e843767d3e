// CSV with the columns collective, bytes and time_us, as spreadsheets save it in any locale.

#include <algorithm>
#include <array>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "io/json_document.h"
#include "io/sweep.h"
#include "io/text_lines.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

using Cells = std::vector<std::string>;

// The cells of the row that begins with `line`. A quoted cell may go on in the lines that follow.
Cells ReadRow(std::string_view line, char separator, LineReader& lines) {
  Cells cells(1);
  bool quoted = false;
  for (std::optional part = line; part; part = quoted ? lines.Next() : std::nullopt) {
    bool may_open = true;  // A quote inside a bare cell, such as one for inches, is only text.
    for (const char c : *part) {
      if (c == '"' && (quoted || may_open)) {
        quoted = !quoted;
        may_open = true;
      } else if (c == separator && !quoted) {
        cells.emplace_back();
        may_open = true;
      } else {
        cells.back() += c;
        may_open &= c == ' ';
      }
    }
  }
  if (quoted) return {};
  for (std::string& cell : cells) absl::StripAsciiWhitespace(&cell);
  return cells;
}

struct Layout {
  char separator = ',';
  std::array<size_t, 3> columns{};  // Of the collective, the size and the time.
  size_t width = 0;
};

std::optional<Layout> LayoutOf(std::string_view header, char separator) {
  // Most lines are no header, and this is far quicker than taking them apart.
  if (absl::AsciiStrToLower(std::string(header)).find("bytes") == std::string::npos) return {};
  LineReader nothing_more("");
  Cells titles = ReadRow(header, separator, nothing_more);
  for (std::string& title : titles) {
    title = absl::StrReplaceAll(absl::AsciiStrToLower(title), {{"µ", "u"}, {"μ", "u"}});
    std::erase_if(title, [](char c) { return !absl::ascii_isalnum(c); });
  }
  const auto column = [&](std::string_view title) -> size_t {
    return std::ranges::find(titles, title) - titles.begin();
  };
  const Layout layout{
      separator, {column("collective"), column("bytes"), column("timeus")}, titles.size()};
  if (std::ranges::max(layout.columns) == titles.size()) return std::nullopt;
  return layout;
}

// Passes any title rows.
std::optional<Layout> ReadHeader(LineReader& lines) {
  while (const std::optional<std::string_view> line = lines.Next()) {
    for (const char separator : {',', ';', '\t', '|'}) {
      if (const std::optional<Layout> layout = LayoutOf(*line, separator)) return layout;
    }
  }
  return std::nullopt;
}

// Whichever of the point and the comma is not the decimal mark may group thousands, as may a space
// or an apostrophe.
absl::StatusOr<double> ReadNumber(const std::string& cell, char decimal_mark) {
  const size_t mark = std::min(cell.find(decimal_mark), cell.size());
  const std::string whole = absl::StrReplaceAll(
      cell.substr(0, mark),
      {{decimal_mark == '.' ? "," : ".", " "}, {"'", " "}, {"\u00a0", " "}, {"\u202f", " "}});
  const Cells groups = absl::StrSplit(whole, ' ');
  bool well_grouped = groups.size() == 1 || (groups[0].size() <= 3 && !whole.starts_with('0'));
  std::string plain = groups[0];
  for (size_t group = 1; group < groups.size(); ++group) {
    well_grouped &= groups[group].size() == 3;
    plain += groups[group];
  }
  if (mark < cell.size()) plain += '.' + cell.substr(mark + 1);
  if (const auto number = NumberIn<double>(plain); number && well_grouped) return *number;
  return BadInput("{} is not a number", Quoted(cell));
}

struct Reading {
  std::vector<TimedSweep> sweeps;  // One for each row.
  absl::Status failure;
};

// Empty rows, comments, units, notes and totals hold no measurement.
bool IsRemark(const Cells& cells) {
  const std::string first = absl::AsciiStrToLower(cells[0]);
  if (first.starts_with('#') || first == "total" || first == "average") return true;
  const auto has_digit = [](const std::string& cell) {
    return std::ranges::any_of(cell, absl::ascii_isdigit);
  };
  // A note fills the first cell alone, but so does a row that is cut short or wrongly separated.
  const bool begins_as_row = ParseTestName(first.substr(0, first.find_first_of(",;\t"))).ok();
  return !begins_as_row && std::none_of(cells.begin() + 1, cells.end(), has_digit);
}

absl::Status AddRow(Cells cells, const Layout& layout, char decimal_mark, int line,
                    std::vector<TimedSweep>& sweeps) {
  if (cells.empty()) return BadInput("a quote is not closed");
  if (IsRemark(cells)) return absl::OkStatus();
  while (cells.size() > layout.width && cells.back().empty()) cells.pop_back();
  if (cells.size() > layout.width || cells.size() <= std::ranges::max(layout.columns)) {
    return BadInput("it has {} cells, and the header has {}", cells.size(), layout.width);
  }
  const auto [name, size, time] = layout.columns;
  DOVETAIL_ASSIGN_OR_RETURN(const CollectiveKind kind, ParseTestName(cells[name]));
  DOVETAIL_ASSIGN_OR_RETURN(const double bytes, ReadNumber(cells[size], decimal_mark));
  DOVETAIL_ASSIGN_OR_RETURN(const double microseconds, ReadNumber(cells[time], decimal_mark));
  DOVETAIL_ASSIGN_OR_RETURN(const Curve::Point point, MeasuredPoint(bytes, microseconds));
  sweeps.push_back({.line = line, .kinds = {kind}, .points = {point}});
  return absl::OkStatus();
}

Reading ReadRows(LineReader lines, const Layout& layout, char decimal_mark) {
  Reading reading;
  while (const std::optional<std::string_view> text = lines.Next()) {
    const int line = lines.number();
    if (LayoutOf(*text, layout.separator)) continue;  // Joined tables repeat their header.
    const absl::Status status =
        AddRow(ReadRow(*text, layout.separator, lines), layout, decimal_mark, line, reading.sweeps);
    if (status.ok()) continue;
    reading.failure = At(fmt::format("line {}", line), status);
    break;
  }
  return reading;
}

bool SameNumbers(const TimedSweep& a, const TimedSweep& b) {
  return a.points[0].bytes == b.points[0].bytes && a.points[0].time == b.points[0].time;
}

}  // namespace

// The decimal mark is the one with which the whole table makes sense.
absl::StatusOr<std::vector<TimedSweep>> ParseTimeTable(std::string_view text) {
  LineReader lines(text);
  const std::optional<Layout> layout = ReadHeader(lines);
  if (!layout) return std::vector<TimedSweep>();
  Reading point = ReadRows(lines, *layout, '.');
  Reading comma = ReadRows(lines, *layout, ',');
  Reading& further = comma.sweeps.size() > point.sweeps.size() ? comma : point;
  DOVETAIL_RETURN_IF_ERROR(further.failure);
  if (point.failure.ok() && comma.failure.ok() && layout->separator != ',') {
    const auto differing = std::ranges::mismatch(point.sweeps, comma.sweeps, SameNumbers).in1;
    if (differing != point.sweeps.end()) {
      return BadInput(
          "line {}: its point or comma may mark decimals or thousands; save the table without "
          "thousands separators, and with other than three decimals",
          differing->line);
    }
  }
  if (further.sweeps.empty()) return BadInput("the table has no rows");
  return std::move(further.sweeps);
}

}  // namespace dovetail::internal
