#include "cli/overlap_options.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>

namespace dovetail::cli {
namespace {

absl::StatusOr<CollectiveKind> ParseBucketKind(std::string_view text) {
  DOVETAIL_ASSIGN_OR_RETURN(const CollectiveKind kind, ParseCollectiveKind(text));
  if (std::ranges::count(BucketPolicy().kinds, kind) == 0) {
    Report::Warn(fmt::format("--bucket-kinds: no pass merges {}", Name(kind)));
  }
  return kind;
}

}  // namespace

void BucketFlags::AddTo(Command& command) {
  command.Option("--bucket-kinds", "KINDS",
                 "Bucket only these (default: all_gather,reduce_scatter,all_reduce)", policy.kinds,
                 ListOf(ParseBucketKind));
  command.Option("--max-bucket-bytes", "BYTES", "A cap on a bucket's size", policy.max_bytes,
                 ParseBytes);
}

void ScheduleFlags::AddTo(Command& command) {
  command.Option("--effort", "N", "From 0 to 9; each level searches twice as long (default 3)",
                 given.effort, Integer(0, 9));
  command.Flag("--no-buckets", "Only reorder", no_buckets);
  buckets.AddTo(command);
  AddKeepCollectiveOrder(command, given.keep_collective_order);
  command.Option("--max-transfers-in-flight", "N",
                 "A cap on transfers started and not yet waited for", given.max_transfers_in_flight,
                 Integer(1, INT32_MAX));
  command.Option("--max-bytes-in-flight", "BYTES", "A cap on their bytes",
                 given.max_bytes_in_flight, ParseBytes);
  command.Option("--max-prefetch-distance", "N",
                 "A cap on the timed ops between a start and its wait", given.max_prefetch_distance,
                 Integer(0, INT32_MAX));
  command.Option("--safety-margin", "PERCENT",
                 "Plan for transfers that are this much slower (default 0)",
                 given.safety_margin_percent, Integer(0, 1000));
}

ScheduleOptions ScheduleFlags::options() const {
  ScheduleOptions all = given;
  all.buckets = buckets.policy;
  if (no_buckets) all.buckets.kinds.clear();
  return all;
}

void AddMemoryLimit(Command& command, std::optional<Bytes>& limit) {
  command.Option("--memory-limit", "BYTES", "Such as 70GiB (default: the input's peak + 5%)", limit,
                 ParseBytes);
}

void ReportChange(const Score& before, const Score& after, Bytes memory_limit, Report& report) {
  report.Row({"", "before", "after"});
  const auto compare = [&](const std::string& key, const std::string& label, auto Score::* field) {
    report.json().Field(key, after.*field).Field("input_" + key, before.*field);
    report.Row({label, ForPeople(before.*field), ForPeople(after.*field)});
  };
  compare("step_ns", "simulated step", &Score::step);
  compare("exposed_ns", "exposed communication", &Score::exposed);
  compare("peak_bytes", "peak memory", &Score::peak);
  compare("transfers", "transfers", &Score::transfers);
  report.Line("");
  report.Add("memory_limit_bytes", "memory limit", memory_limit);
  report.Add("compute_ns", "compute", after.compute);
}

}  // namespace dovetail::cli
