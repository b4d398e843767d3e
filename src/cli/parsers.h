// Parsers for the values of options. A parser is anything that takes a std::string_view and
// returns an absl::StatusOr, so ParseBytes and ParseCollectiveKind are parsers too.

#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/status.h"

namespace dovetail::cli {

template <typename T>
using Parser = std::function<absl::StatusOr<T>(std::string_view)>;

// Any text but the empty one, which is usually a shell variable that was not set.
absl::StatusOr<std::string> ParseText(std::string_view text);

// Both ends are included.
Parser<int> Integer(int low, int high);
Parser<double> Number(double low, double high);

// Reads a list such as "0-7,16-23", or "0-120:8" for every eighth rank.
absl::StatusOr<std::vector<int>> ParseRanks(std::string_view text);

absl::StatusOr<size_t> FindChoice(std::string_view text, const std::vector<std::string>& words);
std::vector<std::string> SplitAtCommas(std::string_view text);

// OneOf<Method>({{"bfs", Method::kBfs}, {"dfs", Method::kDfs}}). Case is ignored.
template <typename T>
Parser<T> OneOf(const std::vector<std::pair<std::string, T>>& choices) {
  std::vector<std::string> words;
  words.reserve(choices.size());
  for (const auto& choice : choices) words.push_back(choice.first);
  return [choices, words](std::string_view text) -> absl::StatusOr<T> {
    DOVETAIL_ASSIGN_OR_RETURN(const size_t place, FindChoice(text, words));
    return choices[place].second;
  };
}

// ListOf(ParseBytes) reads "1MiB,4MiB".
template <typename Parse,
          typename T = typename std::invoke_result_t<Parse, std::string_view>::value_type>
Parser<std::vector<T>> ListOf(Parse parse) {
  return [parse = std::move(parse)](std::string_view text) -> absl::StatusOr<std::vector<T>> {
    std::vector<T> items;
    for (const std::string& part : SplitAtCommas(text)) {
      DOVETAIL_ASSIGN_OR_RETURN(T item, parse(part));
      items.push_back(std::move(item));
    }
    return items;
  };
}

}  // namespace dovetail::cli
