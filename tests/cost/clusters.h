// Short ways to name hardware and ranks.

#pragma once

#include <string_view>
#include <vector>

#include "dovetail/cost/cluster.h"
#include "testing/matchers.h"

namespace dovetail {

inline constexpr absl::StatusCode kBadInput = absl::StatusCode::kInvalidArgument;

inline Cluster Preset(std::string_view text) { return Must(PresetCluster(text)); }

inline std::vector<int> Ranks(int count, int stride = 1, int first = 0) {
  std::vector<int> ranks(count);
  for (int place = 0; place < count; ++place) ranks[place] = first + place * stride;
  return ranks;
}

}  // namespace dovetail
