#include <algorithm>
#include <vector>

#include "cost/rising_points.h"
#include "dovetail/cost/calibration.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace dovetail {
namespace {

using Point = Curve::Point;

// The line through two points of different sizes, kept within what a curve may hold.
Point OnLine(Point a, Point b, Bytes bytes) {
  const internal::Wide rise = internal::Wide{(b.time - a.time).count()} * (bytes - a.bytes).count();
  const internal::Wide time = a.time.count() + rise / (b.bytes - a.bytes).count();
  return {bytes,
          Nanoseconds(static_cast<int64_t>(std::clamp<internal::Wide>(time, 0, kMaxQuantity)))};
}

// The slope between two sizes that are closer than this is mostly noise.
bool FarApart(Point small, Point large) { return small.bytes * 3 <= large.bytes * 2; }

}  // namespace

absl::StatusOr<Curve> FitCurve(absl::Span<const Curve::Point> points) {
  if (points.empty()) return internal::BadInput("a curve needs at least one measurement");
  DOVETAIL_ASSIGN_OR_RETURN(std::vector<Point> fitted, internal::RisingPoints(points));
  const Point first = fitted.front();
  const Point last = fitted.back();
  if (last.bytes == Bytes()) return Curve{fitted};

  const auto above = std::ranges::find_if(fitted, [&](Point at) { return FarApart(first, at); });
  const Point after_first = above == fitted.end() ? Point() : *above;
  Point before_last;  // Without a trend, the line goes through the origin.
  for (const Point point : fitted) {
    if (FarApart(point, last)) before_last = point;
  }
  if (last.bytes * 2 <= Bytes(kMaxQuantity)) {
    fitted.push_back(OnLine(before_last, last, last.bytes * 2));
  }
  if (first.bytes > Bytes()) fitted.insert(fitted.begin(), OnLine(first, after_first, Bytes()));
  return Curve{fitted};
}

}  // namespace dovetail
