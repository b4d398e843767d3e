// A timeline as pictures need it: what keeps each lane busy, and how memory moves in time.

#pragma once

#include <cstdint>
#include <vector>

#include "dovetail/analysis/simulate.h"
#include "dovetail/ir/graph.h"

namespace dovetail::internal::rendering {

struct Interval {
  Nanoseconds begin{};
  Nanoseconds end{};
};

// Sorted, with those that touch joined and the empty ones dropped.
std::vector<Interval> Union(std::vector<Interval> intervals);

// Of two results of Union().
std::vector<Interval> Intersection(const std::vector<Interval>& a, const std::vector<Interval>& b);

// What a result of Union() leaves of the time up to `end`.
std::vector<Interval> Gaps(const std::vector<Interval>& intervals, Nanoseconds end);

// Whether the step's time is work on its stream, and not a stall.
bool IsWork(const Graph& graph, const Program& program, size_t step);

// Where only transfers run. They add up to the score's `exposed`.
std::vector<Interval> ExposedIntervals(const Graph& graph, const Timeline& timeline);

struct MemorySample {
  Nanoseconds time{};
  Bytes highest{};  // At that instant, in which buffers may come and go.
  Bytes after{};
};

// In rising time, from 0. On several streams a buffer lives until the last of its users has ended.
std::vector<MemorySample> MemoryOverTime(const Graph& graph, const Timeline& timeline);

}  // namespace dovetail::internal::rendering
