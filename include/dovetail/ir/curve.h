// A time as a function of a size: what a transfer or a copy costs.
//
//   Curve gather{{{Bytes(0), Microseconds(10)}, {MiB(4), Microseconds(50)}}};
//   gather.At(MiB(2));  // 30 us

#pragma once

#include <vector>

#include "dovetail/ir/units.h"

namespace dovetail {

struct Curve {
  struct Point {
    Bytes bytes{};
    Nanoseconds time{};
  };

  // Sizes rise and times never fall. A curve without points costs nothing.
  std::vector<Point> points{};

  // Linear between points and rounded down, flat below the first and extended past the last, up
  // to 2^62 ns. O(log points).
  Nanoseconds At(Bytes bytes) const;

  // The part of a transfer that does not occupy its link.
  Nanoseconds latency() const { return points.empty() ? Nanoseconds() : points.front().time; }
};

}  // namespace dovetail
