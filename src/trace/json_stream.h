// Reads a JSON file of any size one record at a time.

#pragma once

#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "dovetail/trace/read_trace.h"
#include "trace/json_view.h"

namespace dovetail::internal::tracing {

// Is offered each member of the outermost object. A bare array is a member without a key.
class JsonConsumer {
 public:
  enum class Portion { kNothing, kWhole, kEachElement };

  virtual ~JsonConsumer() = default;

  virtual Portion Wants(std::string_view key) = 0;
  // The record lasts for this call. A failure ends the reading, and gains the file and the place.
  virtual absl::Status Consume(std::string_view key, JsonView record) = 0;
  // Whether the rest of the file is of no interest.
  virtual bool done() const { return false; }
};

absl::Status StreamJson(const std::string& path, const ReadTraceOptions& options,
                        JsonConsumer& consumer);

// For JSON inside a string.
absl::Status StreamJsonText(std::string_view text, JsonConsumer& consumer);

}  // namespace dovetail::internal::tracing
