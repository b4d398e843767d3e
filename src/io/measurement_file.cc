#include "dovetail/io/measurement_file.h"

#include <algorithm>
#include <set>

#include "cost/measured_kind.h"
#include "fmt/ranges.h"
#include "io/file.h"
#include "io/sweep.h"

namespace dovetail {
namespace {

using internal::BadInput;
using internal::TimedSweep;

std::string NameOf(const TimedSweep& sweep) {
  std::vector<std::string_view> names;
  names.reserve(sweep.kinds.size());
  for (const CollectiveKind kind : sweep.kinds) names.push_back(Name(kind));
  return names.empty() ? "another collective" : fmt::format("{}", fmt::join(names, " or "));
}

std::string Describe(std::string_view what, std::optional<int> ranks) {
  return ranks ? fmt::format("{} on {} ranks", what, *ranks) : std::string(what);
}

bool IsWanted(const TimedSweep& sweep, const MeasurementOptions& options) {
  if (options.ranks && sweep.ranks && *options.ranks != *sweep.ranks) return false;
  return std::ranges::any_of(sweep.kinds, [&](CollectiveKind kind) {
    return !options.kind || internal::MeasuredAs(*options.kind) == internal::MeasuredAs(kind);
  });
}

absl::Status NothingWanted(const std::vector<TimedSweep>& sweeps,
                           const MeasurementOptions& options) {
  std::set<std::string> found;
  for (const TimedSweep& sweep : sweeps) found.insert(Describe(NameOf(sweep), sweep.ranks));
  return BadInput(
      "it has no times for {}, only for {}",
      Describe(options.kind ? Name(*options.kind) : "a known collective", options.ranks),
      fmt::join(found, ", "));
}

absl::StatusOr<std::vector<TimedSweep>> ParseSweeps(std::string_view text) {
  for (const auto parse : {internal::ParseNcclTestsLog, internal::ParseTimeTable}) {
    DOVETAIL_ASSIGN_OR_RETURN(std::vector<TimedSweep> sweeps, parse(text));
    if (!sweeps.empty()) return sweeps;
  }
  return BadInput(
      "found neither the rows of an nccl-tests log nor a CSV header with collective, bytes and "
      "time_us; the text must be UTF-8");
}

}  // namespace

absl::StatusOr<std::vector<Measurement>> ParseMeasurements(std::string_view text,
                                                           const MeasurementOptions& options) {
  DOVETAIL_ASSIGN_OR_RETURN(const std::vector<TimedSweep> sweeps, ParseSweeps(text));
  std::vector<Measurement> measurements;
  int wanted = 0;
  const TimedSweep* unnamed = nullptr;
  for (const TimedSweep& sweep : sweeps) {
    if (!IsWanted(sweep, options)) continue;
    ++wanted;
    if (sweep.kinds.size() > 1 && unnamed == nullptr) unnamed = &sweep;
    const CollectiveKind kind = options.kind.value_or(sweep.kinds.front());
    for (const auto [bytes, time] : sweep.points) measurements.push_back({kind, bytes, time});
  }
  if (wanted == 0) return NothingWanted(sweeps, options);
  // The caller's word settles one run. Of several, some may be the other collective.
  if (unnamed != nullptr && (!options.kind || wanted > 1)) {
    return BadInput(
        "line {}: this run may be {}; put a line such as \"# Collective test starting: {}\" "
        "before its header",
        unnamed->line, NameOf(*unnamed), Name(unnamed->kinds.front()));
  }
  return measurements;
}

absl::StatusOr<std::vector<Measurement>> ReadMeasurements(const std::string& path,
                                                          const MeasurementOptions& options) {
  DOVETAIL_ASSIGN_OR_RETURN(const std::string text, internal::ReadTextFile(path));
  return internal::InFile(path, ParseMeasurements(text, options));
}

}  // namespace dovetail
