// A set of small integers that finds its least member in a few instructions.

#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

class RankSet {
 public:
  explicit RankSet(int32_t size) {
    do {
      size = size / 64 + 1;
      levels_.emplace_back(size + 1);
    } while (size > 1);
  }

  void Clear() {
    for (std::vector<uint64_t>& level : levels_) std::fill(level.begin(), level.end(), 0);
  }

  void Insert(int32_t rank) {
    for (std::vector<uint64_t>& level : levels_) {
      uint64_t& word = level[rank >> 6];
      if (std::exchange(word, word | Bit(rank)) != 0) return;
      rank >>= 6;
    }
  }

  void Erase(int32_t rank) {
    for (std::vector<uint64_t>& level : levels_) {
      level[rank >> 6] &= ~Bit(rank);
      if (level[rank >> 6] != 0) return;
      rank >>= 6;
    }
  }

  // The least member that is at least `rank`, or kNone.
  int32_t From(int32_t rank) const {
    for (int level = 0; level < Count(levels_); ++level, rank = (rank >> 6) + 1) {
      const uint64_t later = levels_[level][rank >> 6] & ~(Bit(rank) - 1);
      if (later == 0) continue;
      rank = (rank & ~63) + std::countr_zero(later);
      while (level-- > 0) rank = rank * 64 + std::countr_zero(levels_[level][rank]);
      return rank;
    }
    return kNone;
  }

 private:
  static uint64_t Bit(int32_t rank) { return uint64_t{1} << (rank & 63); }

  std::vector<std::vector<uint64_t>> levels_;  // A bit above says that a word below has any.
};

}  // namespace dovetail::internal::overlap
