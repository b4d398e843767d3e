// What the fuzzers share. Beyond not crashing, each requires what its subject promises.

#pragma once

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "testing/temp_dir.h"

namespace dovetail {

// Each fuzzer defines this.
void Fuzz(std::string_view input);

inline void Require(bool holds, const std::string& promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise.c_str());
  std::abort();
}

template <typename T>
T RequireOk(absl::StatusOr<T> result) {
  Require(result.ok(), result.status().ToString());
  return *std::move(result);
}

// Whether a call succeeded. Otherwise it must have failed in one of the library's three ways.
template <typename T>
bool Succeeded(const absl::StatusOr<T>& result) {
  const absl::Status& status = result.status();
  Require(status.ok() || absl::IsInvalidArgument(status) || absl::IsFailedPrecondition(status) ||
              absl::IsResourceExhausted(status),
          status.ToString());
  return status.ok();
}

// For a reader that takes only a path.
inline std::string AsFile(std::string_view input) {
  static const TempDir dir;
  std::remove(dir.Path("input").c_str());  // Overwriting would make ext4 wait for the disk.
  return dir.Write("input", input);
}

}  // namespace dovetail

// NOLINTNEXTLINE(misc-definitions-in-headers): one source of each program includes this.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  dovetail::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
