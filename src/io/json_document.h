// Parsed JSON as one flat array, 16 bytes a value. json_reader.h is the way to look into it.

#pragma once

#include <cstdint>
#include <iosfwd>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace dovetail::internal {

// kDecimal is any number that is not written as an int64_t. It keeps its spelling.
enum class JsonType : uint32_t { kNull, kBool, kInteger, kDecimal, kString, kList, kObject };

struct JsonToken {
  JsonType type : 3;
  uint32_t key : 29;  // In `keys`, for a member of an object.
  uint32_t size;      // A text's bytes, or all the tokens inside a list or an object.
  int64_t payload;    // A boolean, an integer, or where a text begins in `texts`.
};

struct JsonDocument {
  std::vector<JsonToken> tokens;  // In the file's order: a container, then what it holds.
  std::vector<std::string> keys;  // Each distinct key once.
  std::string texts;

  std::string_view text(uint32_t index) const {
    return {texts.data() + tokens[index].payload, tokens[index].size};
  }
  // The token that follows a value and all that it holds.
  uint32_t Skip(uint32_t index) const {
    return index + 1 + (tokens[index].type >= JsonType::kList ? tokens[index].size : 0);
  }
  // Such as `nodes[12] ("mm").time_ns`; empty for the root. O(tokens).
  std::string Path(uint32_t index) const;
};

// Fails with kInvalidArgument on bad syntax, with its line and column, on a key used twice in one
// object, and past the limits. `depth` counts the containers that will lie around the text.
absl::StatusOr<JsonDocument> ParseJsonDocument(std::streambuf& input, int depth = 0);

// A syntax error of nlohmann's as "line 3, column 7: what is wrong", cut to a readable length.
std::string DescribeJsonSyntaxError(std::string_view what);

// The text as a JSON string. Bytes that are not UTF-8 become U+FFFD, and then it returns false.
bool AppendJsonString(std::string_view text, std::string& out);

// For messages: a JSON string of the text, or of its beginning if it is long.
std::string Quoted(std::string_view text);

}  // namespace dovetail::internal
