// The library's three kinds of failure, and how they travel.

#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "fmt/format.h"

namespace dovetail::internal {

template <typename... Args>
absl::Status BadInput(fmt::format_string<Args...> format, Args&&... args) {
  return absl::InvalidArgumentError(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
absl::Status IllegalPlan(fmt::format_string<Args...> format, Args&&... args) {
  return absl::FailedPreconditionError(fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
absl::Status LimitNotMet(fmt::format_string<Args...> format, Args&&... args) {
  return absl::ResourceExhaustedError(fmt::format(format, std::forward<Args>(args)...));
}

// In some builds of Abseil its string_view is not the standard one, which fmt needs.
inline std::string_view Message(const absl::Status& status) {
  return {status.message().data(), status.message().size()};
}

// The same failure, as "place: message".
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), fmt::format("{}: {}", place, Message(status))};
}

inline absl::Status CheckRange(std::string_view what, int64_t number, int64_t low, int64_t high) {
  if (low <= number && number <= high) return absl::OkStatus();
  return BadInput("{} is {}, and must be from {} to {}", what, number, low, high);
}

// A pass checks its own result, and rather fails than returns a wrong plan.
inline absl::Status FailedVerification() {
  return absl::InternalError(
      "the pass made a plan that breaks its promises; please report this graph");
}

inline absl::Status CheckCancelled(const std::atomic<bool>* cancel) {
  const bool cancelled = cancel != nullptr && cancel->load(std::memory_order_relaxed);
  return cancelled ? absl::CancelledError("cancelled") : absl::OkStatus();
}

}  // namespace dovetail::internal

#define DOVETAIL_RETURN_IF_ERROR(expression)                                   \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

#define DOVETAIL_JOIN_TOKENS(a, b) a##b
#define DOVETAIL_JOIN(a, b) DOVETAIL_JOIN_TOKENS(a, b)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define DOVETAIL_ASSIGN_OR_RETURN(target, ...)                                                  \
  auto DOVETAIL_JOIN(result_, __LINE__) = (__VA_ARGS__);                                        \
  if (!DOVETAIL_JOIN(result_, __LINE__).ok()) return DOVETAIL_JOIN(result_, __LINE__).status(); \
  target = *std::move(DOVETAIL_JOIN(result_, __LINE__))
// NOLINTEND(bugprone-macro-parentheses)
