#include "dovetail/ir/curve.h"

#include <algorithm>

#include "ir/limits.h"

namespace dovetail {

Nanoseconds Curve::At(Bytes bytes) const {
  if (points.size() < 2 || bytes <= points.front().bytes) return latency();
  const auto right = std::partition_point(points.begin() + 1, points.end() - 1,
                                          [&](const Point& point) { return point.bytes < bytes; });
  const Point& left = *(right - 1);
  const int64_t run = (right->bytes - left.bytes).count();
  if (run <= 0) return right->time;  // Not a valid curve; GraphBuilder says why.
  const internal::Wide rise = (right->time - left.time).count();
  const internal::Wide time = left.time.count() + rise * (bytes - left.bytes).count() / run;
  return Nanoseconds(static_cast<int64_t>(std::min(time, internal::Wide{1} << 62)));
}

}  // namespace dovetail
