#include "cli/parsers.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "ir/containers.h"
#include "ir/limits.h"

namespace dovetail::cli {
namespace {

using internal::BadInput;
using internal::kMaxRanks;

absl::Status AppendRange(const std::string& range, std::vector<int>& ranks) {
  const Parser<int> parse_rank = Integer(0, kMaxRanks - 1);
  const std::vector<std::string> parts = absl::StrSplit(range, absl::MaxSplits(':', 1));
  const std::vector<std::string> ends = absl::StrSplit(parts[0], absl::MaxSplits('-', 1));
  DOVETAIL_ASSIGN_OR_RETURN(const int first, parse_rank(ends.front()));
  DOVETAIL_ASSIGN_OR_RETURN(const int last, parse_rank(ends.back()));
  DOVETAIL_ASSIGN_OR_RETURN(const int step,
                            Integer(1, kMaxRanks)(parts.size() > 1 ? parts[1] : "1"));
  if (last < first) return BadInput("it runs backwards");
  if (internal::Count(ranks) + (last - first) / step >= kMaxRanks) {
    return BadInput("there are more than {} ranks", kMaxRanks);
  }
  for (int rank = first; rank <= last; rank += step) ranks.push_back(rank);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::string> ParseText(std::string_view text) {
  if (text.empty()) return BadInput("it cannot be empty");
  return std::string(text);
}

Parser<int> Integer(int low, int high) {
  return [=](std::string_view text) -> absl::StatusOr<int> {
    int number = 0;
    if (absl::SimpleAtoi(std::string(text), &number) && low <= number && number <= high) {
      return number;
    }
    return BadInput("\"{}\" is not a whole number from {} to {}", text, low, high);
  };
}

Parser<double> Number(double low, double high) {
  return [=](std::string_view text) -> absl::StatusOr<double> {
    double number = 0;
    if (absl::SimpleAtod(std::string(text), &number) && low <= number && number <= high) {
      return number;
    }
    return BadInput("\"{}\" is not a number from {} to {}", text, low, high);
  };
}

absl::StatusOr<std::vector<int>> ParseRanks(std::string_view text) {
  std::vector<int> ranks;
  for (const std::string& range : SplitAtCommas(text)) {
    DOVETAIL_RETURN_IF_ERROR(
        internal::At(fmt::format("the range \"{}\"", range), AppendRange(range, ranks)));
  }
  return ranks;
}

absl::StatusOr<size_t> FindChoice(std::string_view text, const std::vector<std::string>& words) {
  for (size_t place = 0; place < words.size(); ++place) {
    if (absl::EqualsIgnoreCase(std::string(text), words[place])) return place;
  }
  return BadInput("\"{}\" is not one of {}", text, absl::StrJoin(words, ", "));
}

std::vector<std::string> SplitAtCommas(std::string_view text) {
  std::vector<std::string> parts = absl::StrSplit(std::string(text), ',');
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return parts;
}

}  // namespace dovetail::cli
