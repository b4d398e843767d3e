// One record of a JSON stream, held flat so that the next record can reuse its memory.

#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace dovetail::internal::tracing {

enum class ValueType { kNull, kBool, kInteger, kReal, kString, kArray, kObject };

// Its values in the order of the text, each container before what it holds.
struct JsonRecord {
  struct Slice {
    uint32_t begin = 0;
    uint32_t size = 0;
  };
  struct Item {
    ValueType type = ValueType::kNull;
    int32_t end = 0;  // The item after all that it holds.
    Slice key{};
    Slice text{};  // Of a string, or a real number as it was written.
    int64_t integer = 0;
  };

  std::vector<Item> items;
  std::string chars;
};

// A value of a record. What is missing, or of another type, reads as null, empty or none.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const JsonRecord* record, int32_t index) : record_(record), index_(index) {}

  bool is(ValueType type) const { return item().type == type; }
  std::string_view key() const { return Chars(item().key); }
  std::string_view text() const { return Chars(item().text); }
  // Also of a bool, and of a whole number written as 8.0 or "8". Ids above 2^63 wrap around.
  std::optional<int64_t> integer() const;
  // A string as it is, or an integer spelled out.
  std::string AsName() const;

  // A view is its own iterator over a container's values.
  JsonView begin() const { return {record_, index_ + 1}; }
  JsonView end() const { return {record_, record_ == nullptr ? index_ + 1 : item().end}; }
  JsonView operator*() const { return *this; }
  JsonView& operator++() { return *this = end(); }
  bool operator==(const JsonView&) const = default;

  std::vector<JsonView> elements() const;
  JsonView operator[](std::string_view wanted) const;

 private:
  static constexpr JsonRecord::Item kMissing{ValueType::kNull, 0, {0, 0}, {0, 0}, 0};

  const JsonRecord::Item& item() const {
    return record_ == nullptr ? kMissing : record_->items[index_];
  }
  std::string_view Chars(JsonRecord::Slice slice) const {
    if (slice.size == 0) return {};
    return {record_->chars.data() + slice.begin, slice.size};
  }

  const JsonRecord* record_ = nullptr;
  int32_t index_ = 0;
};

// Null past the end.
inline JsonView ElementAt(const std::vector<JsonView>& elements, size_t index) {
  return index < elements.size() ? elements[index] : JsonView();
}

}  // namespace dovetail::internal::tracing
