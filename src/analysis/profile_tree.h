// The highest point of a running sum, under changes to single terms.
//
// Entry i first rises by `rise` and then leaves `net` behind. Changes only mark their ancestors as
// stale, so the many that no query follows cost O(1); a query costs O(log n) plus the repairs.

#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "ir/containers.h"

namespace dovetail::internal {

class ProfileTree {
 public:
  struct Entry {
    int64_t net = 0;
    int64_t rise = 0;
  };

  ProfileTree() = default;
  explicit ProfileTree(std::vector<Entry> entries) {
    levels_.push_back({std::move(entries), {}});
    do {
      std::vector<Entry>& below = levels_.back().entries;
      const size_t count = below.size() / kFanOut + 1;
      below.resize(count * kFanOut);
      levels_.push_back({std::vector<Entry>(count), std::vector<uint8_t>(count + kFanOut, 0)});
      std::fill_n(levels_.back().stale.begin(), count, 1);
    } while (levels_.back().entries.size() > 1);
    Highest();
  }

  const Entry& operator[](int32_t index) const { return levels_[0].entries[index]; }

  Entry& Change(int32_t index) {
    int32_t ancestor = index;
    for (size_t level = 1; level < levels_.size(); ++level) {
      ancestor >>= kFanOutBits;
      if (std::exchange(levels_[level].stale[ancestor], 1)) break;
    }
    return levels_[0].entries[index];
  }

  // Both are at least 0, the sum of no entries.
  int64_t Highest() { return Fresh(Count(levels_) - 1, 0).rise; }
  int64_t HighestBefore(int32_t end) {
    Entry sum;
    for (int level = Count(levels_) - 1; level >= 0; --level) {
      const int32_t last = end >> (level * kFanOutBits);
      for (int32_t index = last & ~(kFanOut - 1); index < last; ++index)
        Extend(sum, Fresh(level, index));
    }
    return sum.rise;
  }

 private:
  static constexpr int kFanOutBits = 3;
  static constexpr int kFanOut = 1 << kFanOutBits;

  struct Level {
    std::vector<Entry> entries;
    std::vector<uint8_t> stale;
  };

  static void Extend(Entry& sum, const Entry& next) {
    sum.rise = std::max(sum.rise, sum.net + next.rise);
    sum.net += next.net;
  }

  const Entry& Fresh(int level, int32_t index) {
    if (level > 0 && levels_[level].stale[index]) Repair(level, index);
    return levels_[level].entries[index];
  }

  void Repair(int level, int32_t index) {
    Entry sum;
    for (int child = 0; child < kFanOut; ++child)
      Extend(sum, Fresh(level - 1, index * kFanOut + child));
    levels_[level].entries[index] = sum;
    levels_[level].stale[index] = 0;
  }

  std::vector<Level> levels_;
};

}  // namespace dovetail::internal
