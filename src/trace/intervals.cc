#include "trace/intervals.h"

namespace dovetail::internal::tracing {

void IntervalSet::Add(Interval interval) {
  if (pieces_.empty() || pieces_.back().interval.end < interval.begin) {
    pieces_.push_back({interval, length_});
  }
  Piece& last = pieces_.back();
  last.interval = Hull(last.interval, interval);
  length_ = last.length_before + last.interval.length();
}

Nanoseconds IntervalSet::Overlap(Interval other) const {
  return LengthUntil(other.end) - LengthUntil(other.begin);
}

Nanoseconds IntervalSet::Overlap(const IntervalSet& other) const {
  Nanoseconds overlap;
  for (const Piece& piece : other.pieces_) overlap += Overlap(piece.interval);
  return overlap;
}

Nanoseconds IntervalSet::LengthUntil(Nanoseconds time) const {
  const auto piece = std::partition_point(pieces_.begin(), pieces_.end(),
                                          [&](const Piece& p) { return p.interval.end <= time; });
  if (piece == pieces_.end()) return length_;
  return piece->length_before + std::max(Nanoseconds(), time - piece->interval.begin);
}

}  // namespace dovetail::internal::tracing
