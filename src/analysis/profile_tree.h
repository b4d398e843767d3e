// The highest point of a running sum, under changes to single terms.
//
// Entry i first rises by `rise` and then leaves `net` behind. Changes only mark their ancestors as
// stale, so the many that no query follows cost O(1); a query costs O(log n) plus the repairs.

#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>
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
      levels_.push_back({std::vector<Entry>(count), std::vector<State>(count + kFanOut)});
      std::fill_n(levels_.back().states.begin(), count, State::kStale);
    } while (levels_.back().entries.size() > 1);
    Highest();
  }

  const Entry& operator[](int32_t index) const { return levels_[0].entries[index]; }

  Entry& Change(int32_t index) {
    int32_t ancestor = index;
    for (size_t level = 1; level < levels_.size(); ++level) {
      ancestor >>= kFanOutBits;
      if (std::exchange(levels_[level].states[ancestor], State::kStale) == State::kStale) break;
    }
    return levels_[0].entries[index];
  }

  // At least 0, the sum of no entries.
  int64_t Highest() { return Fresh(Count(levels_) - 1, 0).rise; }

  // Whether the sum of the entries from `begin` up to `end` ever passes `limit`. It climbs no
  // higher in the tree than the range is long.
  bool Exceeds(int32_t begin, int32_t end, int64_t limit) {
    int64_t room = limit;
    const auto exceeds = [&](int level, int32_t first, int32_t last) {
      for (int32_t index = first; index < last; ++index) {
        const Entry& entry = Fresh(level, index);
        if (entry.rise > room) return true;
        room -= entry.net;
      }
      return false;
    };
    if (limit < 0) return true;
    int level = 0;
    for (; begin < BlockOf(end >> (level * kFanOutBits)); ++level) {
      const int32_t aligned = BlockOf(begin + kFanOut - 1);
      if (exceeds(level, begin, aligned)) return true;
      begin = aligned >> kFanOutBits;
    }
    for (; level >= 0; --level) {
      const int32_t last = end >> (level * kFanOutBits);
      if (exceeds(level, begin, last)) return true;
      begin = std::max(begin, last) << kFanOutBits;
    }
    return false;
  }

 private:
  static constexpr int kFanOutBits = 3;
  static constexpr int kFanOut = 1 << kFanOutBits;

  enum class State : uint8_t { kFresh, kStale };
  struct Level {
    std::vector<Entry> entries;
    std::vector<State> states;
  };

  static int32_t BlockOf(int32_t index) { return index & ~(kFanOut - 1); }

  static void Extend(Entry& sum, const Entry& next) {
    sum.rise = std::max(sum.rise, sum.net + next.rise);
    sum.net += next.net;
  }

  const Entry& Fresh(int level, int32_t index) {
    if (level > 0 && levels_[level].states[index] == State::kStale) Repair(level, index);
    return levels_[level].entries[index];
  }

  // Out of line, so that Fresh() is inlined in spite of the recursion.
  [[gnu::noinline]] void Repair(int level, int32_t index) {
    const Level& below = levels_[level - 1];
    const int32_t first = index * kFanOut;
    for (int32_t child = first; level > 1 && child < first + kFanOut; ++child) {
      if (below.states[child] == State::kStale) Repair(level - 1, child);
    }
    Entry sum;
    for (int child = 0; child < kFanOut; ++child) Extend(sum, below.entries[first + child]);
    levels_[level].entries[index] = sum;
    levels_[level].states[index] = State::kFresh;
  }

  std::vector<Level> levels_;
};

}  // namespace dovetail::internal
