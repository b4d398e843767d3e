#include "io/json_document.h"

#include <algorithm>
#include <istream>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "io/limits.h"
#include "ir/status.h"
#include "nlohmann/json.hpp"

namespace dovetail::internal {
namespace {

using Json = nlohmann::json;

// Receives the events of nlohmann's SAX parser, which names these methods.
class Tokenizer {
 public:
  explicit Tokenizer(int depth) : max_open_(kMaxJsonDepth - depth) {}

  bool null() { return Add(JsonType::kNull); }
  bool boolean(bool value) { return Add(JsonType::kBool, value ? 1 : 0); }
  bool number_integer(int64_t value) { return Add(JsonType::kInteger, value); }
  bool number_unsigned(uint64_t value) {
    if (value > INT64_MAX) return AddText(JsonType::kDecimal, std::to_string(value));
    return number_integer(static_cast<int64_t>(value));
  }
  bool number_float(double /*value*/, std::string text) {
    std::replace(text.begin(), text.end(), ',', '.');  // The parser puts in the locale's point.
    return AddText(JsonType::kDecimal, text);
  }
  bool string(const std::string& text) { return AddText(JsonType::kString, text); }
  bool binary(const Json::binary_t& /*bytes*/) { return false; }
  bool start_array(size_t /*size*/) { return Open(JsonType::kList); }
  bool end_array() { return Close(); }
  bool start_object(size_t /*size*/) { return Open(JsonType::kObject); }
  bool end_object() { return Close(); }

  bool key(const std::string& text) {
    const auto [entry, is_new] = key_indices_.try_emplace(text, document_.keys.size());
    if (is_new) {
      document_.keys.push_back(text);
      last_owners_.push_back(UINT32_MAX);
    }
    key_ = entry->second;
    return true;
  }

  bool parse_error(size_t position, const std::string& /*token*/, const Json::exception& error) {
    constexpr int kNumberOverflow = 406;  // The one error that comes without a line.
    if (error.id == kNumberOverflow) return Fail(BadInput("byte {}: number too large", position));
    return Fail(BadInput("{}", DescribeJsonSyntaxError(error.what())));
  }

  absl::StatusOr<JsonDocument> Finish() && {
    DOVETAIL_RETURN_IF_ERROR(status_);
    return std::move(document_);
  }

 private:
  bool Add(JsonType type, int64_t payload = 0, uint32_t size = 0) {
    if (document_.tokens.size() == kMaxJsonValues) {
      return Fail(BadInput("it holds more than the limit of {} JSON values", kMaxJsonValues));
    }
    document_.tokens.push_back(JsonToken{type, key_, size, payload});
    return true;
  }

  bool AddText(JsonType type, std::string_view text) {
    const auto begin = static_cast<int64_t>(document_.texts.size());
    document_.texts += text;
    return Add(type, begin, text.size());
  }

  bool Open(JsonType type) {
    if (std::ssize(open_) >= max_open_) {
      return FailAt(open_.back(),
                    fmt::format("nested deeper than the limit of {} levels", kMaxJsonDepth));
    }
    open_.push_back(document_.tokens.size());
    return Add(type);
  }

  bool Close() {
    const uint32_t container = open_.back();
    const uint32_t end = document_.tokens.size();
    open_.pop_back();
    document_.tokens[container].size = end - container - 1;
    if (document_.tokens[container].type != JsonType::kObject) return true;
    for (uint32_t member = container + 1; member < end; member = document_.Skip(member)) {
      const uint32_t name = document_.tokens[member].key;
      if (std::exchange(last_owners_[name], container) == container) {
        return FailAt(container,
                      fmt::format("the key {} appears twice", Quoted(document_.keys[name])));
      }
    }
    return true;
  }

  bool FailAt(uint32_t token, std::string_view cause) {
    for (uint32_t container : open_) {
      document_.tokens[container].size = document_.tokens.size() - container - 1;
    }
    const std::string path = document_.Path(token);
    return Fail(BadInput("{}{}{}", path, path.empty() ? "" : ": ", cause));
  }

  bool Fail(absl::Status status) {
    status_ = std::move(status);
    return false;
  }

  int max_open_;
  JsonDocument document_;
  std::vector<uint32_t> open_;
  uint32_t key_ = 0;
  absl::flat_hash_map<std::string, uint32_t> key_indices_;
  std::vector<uint32_t> last_owners_;  // By key: the last object found to have it.
  absl::Status status_;
};

std::optional<std::string_view> NameMember(const JsonDocument& document, uint32_t index) {
  if (document.tokens[index].type != JsonType::kObject) return std::nullopt;
  for (uint32_t member = index + 1; member < document.Skip(index); member = document.Skip(member)) {
    const JsonToken& token = document.tokens[member];
    if (token.type == JsonType::kString && document.keys[token.key] == "name") {
      return document.text(member);
    }
  }
  return std::nullopt;
}

bool NeedsNoEscape(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

}  // namespace

std::string JsonDocument::Path(uint32_t index) const {
  constexpr size_t kLongEnough = 200;
  std::string path;
  for (uint32_t parent = 0; parent != index;) {
    if (path.size() > kLongEnough) return path + "...";
    uint32_t child = parent + 1;
    int place = 0;
    for (; Skip(child) <= index; ++place) child = Skip(child);
    if (tokens[parent].type == JsonType::kObject) {
      const std::string& key = keys[tokens[child].key];
      const std::string quoted = Quoted(key);
      if (!path.empty()) path += '.';
      path += quoted == '"' + key + '"' && !key.empty() ? key : quoted;
    } else {
      path += fmt::format("[{}]", place);
      if (const auto name = NameMember(*this, child)) path += fmt::format(" ({})", Quoted(*name));
    }
    parent = child;
  }
  return path;
}

absl::StatusOr<JsonDocument> ParseJsonDocument(std::streambuf& input, int depth) {
  if (input.sgetc() == std::streambuf::traits_type::eof()) return BadInput("it is empty");
  std::istream stream(&input);
  Tokenizer tokenizer(depth);
  // The parser takes a zero byte for the end.
  if (Json::sax_parse(stream, &tokenizer) && !stream.eof()) {
    return BadInput("a zero byte follows the JSON text");
  }
  return std::move(tokenizer).Finish();
}

std::string DescribeJsonSyntaxError(std::string_view what) {
  constexpr size_t kLongest = 240;
  if (const size_t line = what.find("line "); line != what.npos) what.remove_prefix(line);
  std::string text(what.substr(0, kLongest));
  // It quotes the file's bytes, which may be anything.
  std::replace_if(text.begin(), text.end(), [](char c) { return c < ' ' || c > '~'; }, '?');
  if (what.size() > kLongest) text += "...";
  if (what.find("unexpected end of input") != what.npos ||
      what.find("missing closing quote") != what.npos) {
    text += " (is the file cut off?)";
  }
  return text;
}

bool AppendJsonString(std::string_view text, std::string& out) {
  if (std::all_of(text.begin(), text.end(), NeedsNoEscape)) {
    out.append(1, '"').append(text).append(1, '"');
    return true;
  }
  const Json value(text);
  const std::string repaired = value.dump(-1, ' ', false, Json::error_handler_t::replace);
  out += repaired;
  return repaired == value.dump(-1, ' ', false, Json::error_handler_t::ignore);
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 120;
  std::string quoted;
  AppendJsonString(text.substr(0, kLongest), quoted);
  return text.size() > kLongest ? quoted + "..." : quoted;
}

}  // namespace dovetail::internal
