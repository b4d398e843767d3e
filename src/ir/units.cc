#include "dovetail/ir/units.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "absl/strings/ascii.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace dovetail {
namespace {

using internal::Wide;

std::string Format(int64_t count, double base, absl::Span<const std::string_view> units) {
  auto amount = static_cast<double>(count);
  size_t unit = 0;
  for (; std::abs(amount) >= base && unit + 1 < units.size(); ++unit) amount /= base;
  return fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 2, units[unit]);
}

std::optional<int64_t> UnitSize(std::string_view unit) {
  if (unit.empty() || unit == "b") return 1;
  const size_t power = std::string_view("kmgt").find(unit.front());
  const std::string_view rest = unit.substr(1);
  if (power == std::string_view::npos || !(rest.empty() || rest == "b" || rest == "ib")) return {};
  int64_t size = 1;
  for (size_t i = 0; i <= power; ++i) size *= rest == "b" ? 1000 : 1024;
  return size;
}

}  // namespace

std::string FormatBytes(Bytes bytes) {
  return Format(bytes.count(), 1024, {"B", "KiB", "MiB", "GiB", "TiB"});
}

std::string FormatTime(Nanoseconds time) {
  return Format(time.count(), 1000, {"ns", "us", "ms", "s"});
}

absl::StatusOr<Bytes> ParseBytes(std::string_view text) {
  constexpr size_t kMaxDigits = 24;  // Times the largest unit, they still fit a Wide.
  const std::string clean = absl::AsciiStrToLower(absl::StripAsciiWhitespace(std::string(text)));
  const std::string number = clean.substr(0, clean.find_first_not_of("0123456789."));
  const std::optional<int64_t> unit =
      UnitSize(std::string(absl::StripAsciiWhitespace(clean.substr(number.size()))));
  const auto points = static_cast<size_t>(std::count(number.begin(), number.end(), '.'));
  if (!unit || points > 1 || number.size() == points || number.size() > kMaxDigits) {
    return internal::BadInput("\"{}\" is not a size such as 4096, 512MiB or 1.5GB", text);
  }
  // Exact decimal arithmetic: as a double, 4.35 GB would lose a byte.
  Wide digits = 0;
  Wide scale = 1;
  for (size_t i = 0; i < number.size(); ++i) {
    if (number[i] != '.') digits = digits * 10 + (number[i] - '0');
    if (i > number.find('.')) scale *= 10;
  }
  const Wide bytes = digits * *unit / scale;
  if (bytes > kMaxQuantity) return internal::BadInput("\"{}\" is not below 2^53 bytes", text);
  return Bytes(static_cast<int64_t>(bytes));
}

}  // namespace dovetail
