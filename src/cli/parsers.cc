#include "cli/parsers.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace dovetail::cli {

using internal::BadInput;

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
