// The largest traces that the readers take. docs/traces.md states the same figures.

#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "dovetail/ir/units.h"

namespace dovetail::internal::tracing {

inline constexpr Bytes kMaxTraceBytes = GiB(64);          // After decompression.
inline constexpr int32_t kMaxTraceRecords = 200'000'000;  // Events or nodes.
inline constexpr int32_t kMaxRecordBytes = 256 << 20;     // Of one of them, as it is held.
inline constexpr int32_t kMaxTraceNesting = 64;           // Of its JSON.
inline constexpr int32_t kMaxCallDepth = 1024;
inline constexpr int32_t kMaxOpenCalls = 4096;  // On all threads together.
inline constexpr int32_t kMaxTracedRanks = 1 << 20;
inline constexpr int32_t kMaxGroupMembers = 1 << 23;  // Of all groups together.

// These two keep an import near-linear. A trace that passes them is still read.
inline constexpr int32_t kMaxHeldSlices = 2048;   // Of one storage, by collectives without a wait.
inline constexpr int32_t kMaxJoinedThreads = 64;  // That are joined by the order of names.

// Stops at kMaxQuantity, so that no file can make a sum overflow.
template <typename Unit>
Quantity<Unit> CappedSum(Quantity<Unit> a, Quantity<Unit> b) {
  return std::min(a + b, Quantity<Unit>(kMaxQuantity));
}

// None if the number cannot be a rank or the size of a group.
inline std::optional<int> RankOrSize(std::optional<int64_t> number) {
  if (!number || *number < 0 || *number > kMaxTracedRanks) return std::nullopt;
  return static_cast<int>(*number);
}

}  // namespace dovetail::internal::tracing
