// What nccl-tests logs and CSV tables have in common.

#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "dovetail/ir/curve.h"
#include "dovetail/ir/group.h"

namespace dovetail::internal {

// One collective at several sizes.
struct TimedSweep {
  int line = 0;                         // Of its first row.
  std::vector<CollectiveKind> kinds{};  // Several where the file leaves it open.
  std::optional<int> ranks{};
  std::vector<Curve::Point> points{};
};

// Each gives no sweep if the text is not of its format.
absl::StatusOr<std::vector<TimedSweep>> ParseNcclTestsLog(std::string_view text);
absl::StatusOr<std::vector<TimedSweep>> ParseTimeTable(std::string_view text);

// As ParseCollectiveKind(), but also takes a program's name, such as "sendrecv_perf".
absl::StatusOr<CollectiveKind> ParseTestName(std::string_view name);

// Fails on a size that is not whole, a time that is not positive, or either out of range.
absl::StatusOr<Curve::Point> MeasuredPoint(double bytes, double microseconds);

}  // namespace dovetail::internal
