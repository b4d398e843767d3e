// How full the device is over time, as far as the ops placed so far fill it.

#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "dovetail/ir/units.h"

namespace dovetail::internal::streams {

// Remembers only the latest changes, so that every call takes constant time. What lies before
// them counts as full.
class DeviceLoad {
 public:
  static constexpr int kFull = 100;

  // The first time from `earliest` on at which an op has room for all its `duration`.
  Nanoseconds FirstFit(Nanoseconds earliest, Nanoseconds duration, int occupancy) const {
    if (occupancy == 0) return earliest;
    Nanoseconds begin = std::max(earliest, levels_.front().from);
    for (size_t i = LevelAt(begin); i < levels_.size() && levels_[i].from < begin + duration; ++i) {
      // The last level is empty, so a full one has another after it.
      if (levels_[i].load + occupancy > kFull) begin = levels_[i + 1].from;
    }
    return begin;
  }

  // `begin` comes from FirstFit().
  void Add(Nanoseconds begin, Nanoseconds duration, int occupancy) {
    if (occupancy == 0) return;
    const size_t first = Split(begin);
    const size_t last = Split(begin + duration);
    for (size_t i = first; i < last; ++i) levels_[i].load += occupancy;
    if (first > 0 && levels_[first - 1].load == levels_[first].load) {
      levels_.erase(levels_.begin() + first);
    }
    if (levels_.size() > 2 * kRemembered)
      levels_.erase(levels_.begin(), levels_.end() - kRemembered);
  }

 private:
  static constexpr size_t kRemembered = 128;

  struct Level {
    Nanoseconds from{};
    int load = 0;
  };

  // From the back, since most questions are about the recent past.
  size_t LevelAt(Nanoseconds time) const {
    size_t level = levels_.size() - 1;
    while (levels_[level].from > time) --level;
    return level;
  }

  // Returns the level that then begins at `time`.
  size_t Split(Nanoseconds time) {
    const size_t level = LevelAt(time);
    if (levels_[level].from == time) return level;
    levels_.insert(levels_.begin() + level + 1, {time, levels_[level].load});
    return level + 1;
  }

  std::vector<Level> levels_{Level{}};
};

}  // namespace dovetail::internal::streams
