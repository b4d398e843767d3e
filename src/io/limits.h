// The largest files that the readers take. docs/formats.md states the same figures.

#pragma once

#include <cstdint>

#include "dovetail/ir/units.h"

namespace dovetail::internal {

// Sizes are those after decompression.
inline constexpr Bytes kMaxTextFileBytes = MiB(256);  // Logs and tables, which are read whole.
inline constexpr Bytes kMaxJsonFileBytes = GiB(2);    // Graphs, plans and clusters.

inline constexpr int kMaxJsonDepth = 128;
inline constexpr int32_t kMaxJsonValues = 200'000'000;

}  // namespace dovetail::internal
