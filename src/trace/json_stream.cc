#include "trace/json_stream.h"

#include <algorithm>
#include <istream>
#include <new>

#include "io/file.h"
#include "io/json_document.h"
#include "ir/containers.h"
#include "ir/status.h"
#include "nlohmann/json.hpp"
#include "trace/trace_limits.h"

namespace dovetail::internal::tracing {
namespace {

using Json = nlohmann::json;
using Portion = JsonConsumer::Portion;

// Gathers the parser's events into records, and hands each to the consumer.
class RecordSplitter {
 public:
  explicit RecordSplitter(JsonConsumer& consumer) : consumer_(consumer) {}

  // The interface of nlohmann's SAX parser, which stops at the first false.
  bool null() { return Scalar(ValueType::kNull); }
  bool boolean(bool value) { return Scalar(ValueType::kBool, value ? 1 : 0); }
  bool number_integer(int64_t value) { return Scalar(ValueType::kInteger, value); }
  // Ids and addresses use all 64 bits, and stay distinct as negative numbers.
  bool number_unsigned(uint64_t value) { return number_integer(static_cast<int64_t>(value)); }
  bool number_float(double, std::string text) {
    std::replace(text.begin(), text.end(), ',', '.');  // The parser puts in the locale's point.
    return Scalar(ValueType::kReal, 0, text);
  }
  bool string(const std::string& text) { return Scalar(ValueType::kString, 0, text); }
  bool binary(const Json::binary_t&) { return null(); }
  bool start_object(size_t) { return Open(ValueType::kObject); }
  bool start_array(size_t) { return Open(ValueType::kArray); }
  bool end_object() { return Close(); }
  bool end_array() { return Close(); }

  bool key(const std::string& text) {
    if (depth_ == 1) return BeginMember(text, /*depth=*/1);
    if (Recording()) key_ = Keep(text);
    return true;
  }

  bool parse_error(size_t position, const std::string&, const Json::exception& error) {
    constexpr int kNumberOverflow = 406;  // The one error that comes without a line.
    if (error.id == kNumberOverflow) return Fail(BadInput("byte {}: number too large", position));
    const std::string_view cause = error.what();
    const bool in_node = member_ == "nodes" && depth_ == record_depth_ + 1;
    const bool cut_off = cause.find("end of input") != std::string_view::npos ||
                         cause.find("missing closing quote") != std::string_view::npos;
    const std::string_view hint =
        in_node && !cut_off ? " (PyTorch does not escape quotes and backslashes in labels)" : "";
    return Fail(BadInput("{}{}", DescribeJsonSyntaxError(cause), hint));
  }

  const absl::Status& status() const { return status_; }
  int64_t values() const { return values_; }

 private:
  bool BeginMember(std::string_view name, int depth) {
    member_ = name;
    portion_ = consumer_.Wants(name);
    record_depth_ = depth + (portion_ == Portion::kEachElement ? 1 : 0);
    records_in_member_ = 0;
    return !consumer_.done();
  }

  bool Recording() const { return portion_ != Portion::kNothing && depth_ >= record_depth_; }

  JsonRecord::Slice Keep(std::string_view text) {
    const auto begin = static_cast<uint32_t>(record_.chars.size());
    record_.chars += text;
    return {begin, static_cast<uint32_t>(text.size())};
  }

  bool Add(ValueType type, int64_t integer, std::string_view text) {
    ++values_;
    if (!Recording()) {
      const bool is_list = portion_ == Portion::kEachElement && depth_ == record_depth_ - 1;
      return !is_list || type == ValueType::kArray ||
             Fail(BadInput(R"("{}" must be a list)", member_));
    }
    const size_t held = record_.chars.size() + record_.items.size() * sizeof(JsonRecord::Item);
    if (held > kMaxRecordBytes) {
      return FailHere(BadInput("it passes the limit of {} bytes for a record", kMaxRecordBytes));
    }
    record_.items.push_back(
        {type, Count(record_.items) + 1, std::exchange(key_, {}), Keep(text), integer});
    return true;
  }

  bool Scalar(ValueType type, int64_t integer = 0, std::string_view text = {}) {
    return Add(type, integer, text) && EndValue();
  }

  bool Open(ValueType type) {
    if (depth_ == 0 && type == ValueType::kArray && !BeginMember("", /*depth=*/0)) return false;
    if (depth_ == kMaxTraceNesting) {
      return FailHere(BadInput("it is nested deeper than the limit of {}", kMaxTraceNesting));
    }
    if (Recording()) open_.push_back(Count(record_.items));
    if (!Add(type, 0, {})) return false;
    ++depth_;
    return true;
  }

  bool Close() {
    --depth_;
    if (!Recording()) return true;
    record_.items[open_.back()].end = Count(record_.items);
    open_.pop_back();
    return EndValue();
  }

  bool EndValue() {
    if (!Recording() || depth_ > record_depth_) return true;
    if (++records_ > kMaxTraceRecords) {
      return FailHere(BadInput("the file passes the limit of {} records", kMaxTraceRecords));
    }
    const absl::Status consumed = consumer_.Consume(member_, JsonView(&record_, 0));
    if (!consumed.ok()) return FailHere(consumed);
    ++records_in_member_;
    record_.items.clear();
    record_.chars.clear();
    return !consumer_.done();
  }

  bool FailHere(const absl::Status& status) {
    // A key that nobody asked for may be any text.
    if (portion_ == Portion::kNothing) return Fail(At(Quoted(member_), status));
    if (portion_ == Portion::kWhole) return Fail(At(member_, status));
    return Fail(At(fmt::format("{}[{}]", member_, records_in_member_), status));
  }

  bool Fail(absl::Status status) {
    status_ = std::move(status);
    return false;
  }

  JsonConsumer& consumer_;
  std::string member_;
  Portion portion_ = Portion::kNothing;
  int depth_ = 0;
  int record_depth_ = 0;
  JsonRecord record_;
  JsonRecord::Slice key_;
  std::vector<int32_t> open_;  // The record's containers that have not ended.
  int64_t values_ = 0;
  int64_t records_ = 0;
  int64_t records_in_member_ = 0;
  absl::Status status_;
};

// Feeds the parser a chunk at a time. Like a failure of the file, its own looks like the end.
class Feeder : public std::streambuf {
 public:
  Feeder(const std::string& path, const ReadTraceOptions& options, const RecordSplitter& splitter)
      : file_(path, kMaxTraceBytes), options_(options), splitter_(splitter) {}

  const absl::Status& status() const { return status_.ok() ? file_.status() : status_; }

 private:
  int_type underflow() override {
    if (status_.ok()) status_ = CheckProgress();
    const std::string_view chunk = status_.ok() ? file_.NextChunk() : std::string_view();
    if (chunk.empty()) return traits_type::eof();
    read_ += Bytes(static_cast<int64_t>(chunk.size()));
    if (options_.progress) options_.progress(read_);
    char* begin = const_cast<char*>(chunk.data());  // It is only read.
    setg(begin, begin, begin + chunk.size());
    return traits_type::to_int_type(*begin);
  }

  // The parser holds all that it reads between two values.
  absl::Status CheckProgress() {
    if (std::exchange(values_, splitter_.values()) != splitter_.values()) last_value_ = read_;
    if (read_ - last_value_ > Bytes(kMaxRecordBytes)) {
      return BadInput("byte {}: a value passes the limit of {} bytes", last_value_.count(),
                      kMaxRecordBytes);
    }
    return CheckCancelled(options_.cancel);
  }

  InputFile file_;
  const ReadTraceOptions& options_;
  const RecordSplitter& splitter_;
  Bytes read_;
  Bytes last_value_;
  int64_t values_ = 0;
  absl::Status status_;
};

void Parse(std::streambuf& text, RecordSplitter& splitter) {
  std::istream stream(&text);
  Json::sax_parse(stream, &splitter);
}

}  // namespace

absl::Status StreamJson(const std::string& path, const ReadTraceOptions& options,
                        JsonConsumer& consumer) {
  RecordSplitter splitter(consumer);
  Feeder feeder(path, options, splitter);
  try {
    Parse(feeder, splitter);
  } catch (const std::bad_alloc&) {
    return BadInput("{}: there is not enough memory to read it", path);
  }
  return At(path, feeder.status().ok() ? splitter.status() : feeder.status());
}

absl::Status StreamJsonText(std::string_view text, JsonConsumer& consumer) {
  RecordSplitter splitter(consumer);
  TextBuffer buffer(text);
  Parse(buffer, splitter);
  return splitter.status();
}

}  // namespace dovetail::internal::tracing
