// Two ways to bound how long a resource that does one thing at a time keeps a step going.

#pragma once

#include <cstdint>
#include <vector>

#include "absl/types/span.h"

namespace dovetail::internal {

// Work on one resource. Times are in nanoseconds.
struct Job {
  int64_t work = 0;
  // It cannot begin before `head`, and `tail` more must follow it.
  int64_t head = 0;
  int64_t tail = 0;
  // It lies between these two of a chain of milestones, of which the first is the graph's entry.
  int32_t after = 0;
  int32_t before = 0;
};

// The shortest schedule if work may be interrupted, by heads and tails. O(n log n).
int64_t ShortestPreemptiveSchedule(std::vector<Job> jobs);

// The earliest time of the last milestone. Milestone i comes at least `gaps[i]` after the one
// before it, and between any two, each resource needs time for all its jobs there. So one stretch
// of a step may be bound by the stream, and the next by a link. O(n log n) for each resource.
int64_t EarliestLastMilestone(absl::Span<const int64_t> gaps,
                              absl::Span<const absl::Span<const Job>> resources);

}  // namespace dovetail::internal
