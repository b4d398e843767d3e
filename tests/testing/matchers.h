// GoogleTest support for statuses, units and ids.
//
//   const Score score = Must(Simulate(graph, plan));
//   EXPECT_THAT(Verify(graph, plan), FailsWith(absl::StatusCode::kFailedPrecondition, "race"));

#pragma once

#include <ostream>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "dovetail/ir/ids.h"
#include "dovetail/ir/units.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace dovetail {

template <typename Unit>
void PrintTo(Quantity<Unit> quantity, std::ostream* out) {
  *out << quantity.count();
}

template <typename Kind>
void PrintTo(Id<Kind> id, std::ostream* out) {
  *out << '#' << id.index();
}

inline absl::Status StatusOf(const absl::Status& status) { return status; }
template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// The value; an error ends the test that called it, and fails it.
template <typename T>
T Must(absl::StatusOr<T> result) {
  if (!result.ok()) throw std::runtime_error(result.status().ToString());
  return *std::move(result);
}

MATCHER(IsOk, "") {
  *result_listener << StatusOf(arg).ToString();
  return StatusOf(arg).ok();
}

MATCHER_P2(FailsWith, code, text, "") {
  const std::string message = StatusOf(arg).ToString();
  *result_listener << message;
  return StatusOf(arg).code() == code && message.find(text) != std::string::npos;
}

}  // namespace dovetail
