// The largest traces that the readers take. docs/traces.md states the same figures.

#pragma once

#include <cstdint>

#include "dovetail/ir/units.h"

namespace dovetail::internal::tracing {

inline constexpr Bytes kMaxTraceBytes = GiB(64);          // After decompression.
inline constexpr int32_t kMaxTraceRecords = 200'000'000;  // Events or nodes.
inline constexpr int32_t kMaxRecordBytes = 256 << 20;     // Of one of them, as it is held.
inline constexpr int32_t kMaxTraceNesting = 64;           // Of its JSON.
inline constexpr int32_t kMaxCallDepth = 1024;
inline constexpr int32_t kMaxTracedRanks = 1 << 20;

}  // namespace dovetail::internal::tracing
