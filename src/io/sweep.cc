#include "io/sweep.h"

#include <cmath>
#include <string>

#include "absl/strings/ascii.h"
#include "ir/status.h"

namespace dovetail::internal {

absl::StatusOr<CollectiveKind> ParseTestName(std::string_view name) {
  name = name.substr(0, name.find("_perf"));
  std::string letters = absl::AsciiStrToLower(std::string(name));
  std::erase_if(letters, [](char c) { return !absl::ascii_isalpha(c); });
  return letters == "sendrecv" ? CollectiveKind::kPermute : ParseCollectiveKind(name);
}

absl::StatusOr<Curve::Point> MeasuredPoint(double bytes, double microseconds) {
  constexpr auto kMost = static_cast<double>(kMaxQuantity);
  if (bytes < 0 || bytes > kMost || std::floor(bytes) != bytes) {
    return BadInput("{} is not a whole number of bytes from 0 to {}", bytes, kMaxQuantity);
  }
  const double time = std::round(microseconds * 1000);
  if (std::isnan(time) || time <= 0 || time > kMost) {
    return BadInput("{} us is not a time from 1 to {} ns", microseconds, kMaxQuantity);
  }
  return Curve::Point{Bytes(static_cast<int64_t>(bytes)), Nanoseconds(static_cast<int64_t>(time))};
}

}  // namespace dovetail::internal
