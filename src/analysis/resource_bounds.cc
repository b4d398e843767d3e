#include "analysis/resource_bounds.h"

#include <algorithm>
#include <queue>
#include <utility>

#include "analysis/profile_tree.h"
#include "ir/containers.h"

namespace dovetail::internal {

// Jackson's rule is optimal: always serve the longest tail.
int64_t ShortestPreemptiveSchedule(std::vector<Job> jobs) {
  std::stable_sort(jobs.begin(), jobs.end(),
                   [](const Job& a, const Job& b) { return a.head < b.head; });
  std::priority_queue<std::pair<int64_t, int64_t>> open;  // Tail, and work left.
  int64_t now = 0;
  int64_t end = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    now = std::max(now, jobs[i].head);
    open.emplace(jobs[i].tail, jobs[i].work);
    const int64_t next_head = i + 1 < jobs.size() ? jobs[i + 1].head : INT64_MAX;
    while (!open.empty() && now < next_head) {
      const auto [tail, left] = open.top();
      open.pop();
      const int64_t served = std::min(left, next_head - now);
      now += served;
      if (served < left) open.emplace(tail, left - served);
      end = std::max(end, now + tail);
    }
  }
  return end;
}

int64_t EarliestLastMilestone(absl::Span<const int64_t> gaps,
                              absl::Span<const absl::Span<const Job>> resources) {
  // The work that is due, less what could be done before milestone i, can only begin at i's time.
  struct Backlog {
    Lists<const Job*> due_at;
    ProfileTree head_starts;
    int64_t due = 0;
  };
  std::vector<Backlog> backlogs;
  for (absl::Span<const Job> jobs : resources) {
    std::vector<std::pair<int32_t, const Job*>> by_deadline;
    for (const Job& job : jobs) by_deadline.emplace_back(job.before, &job);
    backlogs.push_back({Lists<const Job*>::FromPairs(Count(gaps), by_deadline),
                        ProfileTree(std::vector<ProfileTree::Entry>(gaps.size()))});
  }
  int64_t time = 0;
  for (int32_t milestone = 1; milestone < Count(gaps); ++milestone) {
    time += gaps[milestone];
    for (Backlog& backlog : backlogs) {
      if (backlog.due_at[milestone].empty()) continue;
      for (const Job* job : backlog.due_at[milestone]) {
        backlog.due += job->work;
        backlog.head_starts.Change(job->after).net -= job->work;
      }
      time = std::max(time, backlog.due + backlog.head_starts.Highest());
    }
    for (Backlog& backlog : backlogs) backlog.head_starts.Change(milestone).rise = time;
  }
  return time;
}

}  // namespace dovetail::internal
