// Lines are known by their words, wherever those begin, since launchers put prefixes before them.

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/types/span.h"
#include "io/sweep.h"
#include "io/text_lines.h"
#include "ir/status.h"

namespace dovetail::internal {
namespace {

using enum CollectiveKind;
using Words = absl::Span<const std::string_view>;

constexpr std::string_view kTypes[] = {"int",    "uint",   "half", "float",
                                       "double", "bfloat", "f8",   "fp8"};
constexpr std::string_view kReductions[] = {"sum", "prod", "max", "min", "avg", "mulsum"};
constexpr double kRounding = 0.005;  // Of a printed bandwidth.

// Only the start counts, because another process's output may follow without a blank.
bool StartsWithAny(std::string_view word, Words starts) {
  return std::ranges::any_of(starts, [&](std::string_view s) { return word.starts_with(s); });
}

// The words that follow `phrase`, if the line has it.
std::optional<Words> After(Words words, Words phrase) {
  const auto found = std::ranges::search(words, phrase);
  if (found.empty()) return std::nullopt;
  return words.subspan(found.end() - words.begin());
}

// The first half of a row, which is printed before the run.
struct Case {
  double bytes = 0;
  bool reduces = false;
  bool has_root = false;
};

// The second half, out of place.
struct Result {
  double microseconds = 0;
  double algbw = 0;
  double busbw = 0;
};

// The bandwidths always have decimals, which tells a root before the time from a time that has
// none.
std::optional<Result> ResultAt(Words words) {
  const auto bandwidth = [](std::string_view word) {
    return word.find('.') == std::string_view::npos ? std::nullopt : NumberIn<double>(word);
  };
  if (words.size() < 3) return std::nullopt;
  const std::optional<double> time = NumberIn<double>(words[0]);
  const std::optional<double> algbw = bandwidth(words[1]);
  const std::optional<double> busbw = bandwidth(words[2]);
  if (!time || !algbw || !busbw) return std::nullopt;
  return Result{*time, *algbw, *busbw};
}

// Finds "size count type [redop] [root]", and leaves `words` at what follows.
std::optional<Case> TakeCase(Words& words) {
  for (Words rest = words; rest.size() >= 3; rest.remove_prefix(1)) {
    const std::optional<uint64_t> bytes = NumberIn<uint64_t>(rest[0]);
    if (!bytes || !NumberIn<uint64_t>(rest[1]) || !StartsWithAny(rest[2], kTypes)) continue;
    Case row{.bytes = static_cast<double>(*bytes)};
    words = rest.subspan(3);
    row.reduces = !words.empty() && StartsWithAny(words[0], kReductions);
    if (row.reduces || (!words.empty() && words[0].starts_with("none"))) words.remove_prefix(1);
    if (!words.empty() && NumberIn<int>(words[0]) && ResultAt(words.subspan(1))) {
      row.has_root = words[0] != "-1";
      words.remove_prefix(1);
    }
    return row;
  }
  return std::nullopt;
}

// What a log says of one run of one program.
struct Run {
  TimedSweep sweep{};
  bool named = false;
  bool has_redop_column = true;
  bool has_root = false;
  bool reduces = false;
  Result fastest{};  // Its bandwidths have most digits.
};

// The ratio of bus to algorithm bandwidth is 2(n-1)/n for an all-reduce, (n-1)/n for a gather, a
// scatter or an all-to-all, and otherwise 1. These are its bounds, given the rounding.
std::pair<double, double> BandwidthRatio(const Result& row) {
  if (row.algbw <= kRounding) return {0, HUGE_VAL};
  return {(row.busbw - kRounding) / (row.algbw + kRounding),
          (row.busbw + kRounding) / (row.algbw - kRounding)};
}

std::vector<CollectiveKind> KindsThatFit(const Run& run) {
  if (run.has_root) return {run.reduces ? kReduce : kBroadcast};
  const auto [low, high] = BandwidthRatio(run.fastest);
  const auto fits = [ranks = run.sweep.ranks, least = low, most = high](int laps) {
    const double from = laps * (ranks ? (*ranks - 1.0) / *ranks : 0.5);
    return from <= most && least <= (ranks ? from : laps);
  };
  const bool may_be_one = low <= 1 && 1 <= high;
  std::vector<CollectiveKind> kinds;
  if (run.reduces && fits(2)) kinds.push_back(kAllReduce);
  if (fits(1) && (run.sweep.ranks || !may_be_one)) {
    kinds.push_back(run.reduces ? kReduceScatter : kAllGather);
    if (!run.reduces && run.has_redop_column) kinds.push_back(kAllToAll);
  }
  if (may_be_one && run.reduces == run.has_redop_column) kinds.push_back(kPermute);
  return kinds;
}

// Where only one number of ranks gives the printed bandwidths.
std::optional<int> RanksThatFit(const Run& run) {
  const std::vector<CollectiveKind>& kinds = run.sweep.kinds;
  if (kinds.empty() || kinds.back() == kPermute || run.has_root) return std::nullopt;
  const double laps = kinds.front() == kAllReduce ? 2 : 1;
  const auto [low, high] = BandwidthRatio(run.fastest);
  if (low <= 0 || high >= laps) return std::nullopt;
  const double fewest = std::ceil(laps / (laps - low));
  if (fewest != std::floor(laps / (laps - high)) || fewest > 1e6) return std::nullopt;
  return static_cast<int>(fewest);
}

class LogReader {
 public:
  absl::Status Read(Words words, int line) {
    if (const std::optional<Case> row = TakeCase(words)) {
      open_row_ = row;
    } else if (!words.empty() && words[0].ends_with(':') && ResultAt(words.subspan(1))) {
      words.remove_prefix(1);
    } else if (!ResultAt(words)) {
      return ReadHeading(words);
    }
    // With NCCL_DEBUG=INFO, whole lines can come between the two halves of a row.
    const std::optional<Result> result = ResultAt(words);
    if (!result || !open_row_) return absl::OkStatus();
    return AddRow(*std::exchange(open_row_, std::nullopt), *result, line);
  }

  std::vector<TimedSweep> Finish() && {
    EndRun();
    return std::move(sweeps_);
  }

 private:
  absl::Status ReadHeading(Words words) {
    if (const auto name = After(words, {"test", "starting:"}); name && !name->empty()) {
      EndRun();
      run_ = {.named = true};
      // Programs such as hypercube_perf measure nothing that a graph has.
      if (const auto kind = ParseTestName(name->front()); kind.ok()) run_.sweep.kinds = {*kind};
    } else if (After(words, {"Using", "devices"})) {
      EndRun();
      run_.sweep.ranks.reset();
    } else if (After(words, {"Rank"}) && After(words, {"Pid"})) {
      // With NCCL_TESTS_SPLIT, several groups run side by side.
      if (!After(words, {"Group"}) || After(words, {"Group", "0"})) {
        run_.sweep.ranks = run_.sweep.ranks.value_or(0) + 1;
      }
    } else if (const auto columns = After(words, {"size", "count", "type"})) {
      if (After(*columns, {"cputime"})) return BadInput("it has CPU times; run without -C");
      EndRun();
      run_.has_redop_column = After(*columns, {"redop"}).has_value();
    }
    return absl::OkStatus();
  }

  absl::Status AddRow(const Case& row, const Result& result, int line) {
    if (row.bytes == 0) return absl::OkStatus();
    if (run_.sweep.points.empty()) run_.sweep.line = line;
    DOVETAIL_ASSIGN_OR_RETURN(run_.sweep.points.emplace_back(),
                              MeasuredPoint(row.bytes, result.microseconds));
    run_.reduces |= row.reduces;
    run_.has_root |= row.has_root;
    if (result.algbw >= run_.fastest.algbw) run_.fastest = result;
    return absl::OkStatus();
  }

  // Does nothing before a run's first row, so that any of its headings may be missing.
  void EndRun() {
    open_row_.reset();
    if (run_.sweep.points.empty()) return;
    if (!run_.named) run_.sweep.kinds = KindsThatFit(run_);
    if (!run_.sweep.ranks) run_.sweep.ranks = RanksThatFit(run_);
    sweeps_.push_back(std::exchange(run_, {}).sweep);
  }

  Run run_;
  std::optional<Case> open_row_;
  std::vector<TimedSweep> sweeps_;
};

}  // namespace

absl::StatusOr<std::vector<TimedSweep>> ParseNcclTestsLog(std::string_view text) {
  LineReader lines(text);
  LogReader log;
  while (const std::optional<std::string_view> line = lines.Next()) {
    const absl::Status status = log.Read(WordsOf(*line), lines.number());
    if (!status.ok()) return At(fmt::format("line {}", lines.number()), status);
  }
  return std::move(log).Finish();
}

}  // namespace dovetail::internal
