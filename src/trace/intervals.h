// Stretches of time, and sets of them in which each instant counts once.

#pragma once

#include <algorithm>
#include <vector>

#include "dovetail/ir/units.h"

namespace dovetail::internal::tracing {

struct Interval {
  Nanoseconds begin{};
  Nanoseconds end{};

  Nanoseconds length() const { return end - begin; }
};

inline Interval Hull(Interval a, Interval b) {
  return {std::min(a.begin, b.begin), std::max(a.end, b.end)};
}

class IntervalSet {
 public:
  // Expects them in the order of their beginnings.
  void Add(Interval interval);

  Nanoseconds length() const { return length_; }
  // How much of the other lies in this set. O(log size) for each interval.
  Nanoseconds Overlap(Interval other) const;
  Nanoseconds Overlap(const IntervalSet& other) const;

 private:
  struct Piece {
    Interval interval;
    Nanoseconds length_before;
  };

  Nanoseconds LengthUntil(Nanoseconds time) const;

  std::vector<Piece> pieces_;
  Nanoseconds length_;
};

}  // namespace dovetail::internal::tracing
