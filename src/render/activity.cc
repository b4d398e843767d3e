#include "render/activity.h"

#include <algorithm>
#include <utility>

#include "ir/input_bytes.h"

namespace dovetail::internal::rendering {

std::vector<Interval> Union(std::vector<Interval> intervals) {
  std::sort(intervals.begin(), intervals.end(),
            [](const Interval& a, const Interval& b) { return a.begin < b.begin; });
  std::vector<Interval> joined;
  for (const Interval& interval : intervals) {
    if (interval.begin == interval.end) continue;
    if (joined.empty() || joined.back().end < interval.begin) joined.push_back(interval);
    joined.back().end = std::max(joined.back().end, interval.end);
  }
  return joined;
}

std::vector<Interval> Intersection(const std::vector<Interval>& a, const std::vector<Interval>& b) {
  std::vector<Interval> common;
  for (size_t i = 0, j = 0; i < a.size() && j < b.size(); a[i].end < b[j].end ? ++i : ++j) {
    const Interval both{std::max(a[i].begin, b[j].begin), std::min(a[i].end, b[j].end)};
    if (both.begin < both.end) common.push_back(both);
  }
  return common;
}

std::vector<Interval> Gaps(const std::vector<Interval>& intervals, Nanoseconds end) {
  std::vector<Interval> gaps{Interval{}};
  for (const Interval& interval : intervals) {
    gaps.back().end = interval.begin;
    gaps.push_back({.begin = interval.end});
  }
  gaps.back().end = end;
  return Union(std::move(gaps));
}

bool IsWork(const Graph& graph, const Program& program, size_t step) {
  const StepKind kind = program.steps[step].kind;
  if (kind == StepKind::kWaitEvent) {
    // The last of a node's syncs pays for them all; the others only stall.
    return graph.info().sync_time > Nanoseconds() && program.steps[step + 1].kind != kind;
  }
  return kind == StepKind::kOp || kind == StepKind::kPack || kind == StepKind::kUnpack ||
         kind == StepKind::kStart;
}

std::vector<Interval> ExposedIntervals(const Graph& graph, const Timeline& timeline) {
  std::vector<Interval> work;
  for (size_t i = 0; i < timeline.steps.size(); ++i) {
    if (!IsWork(graph, timeline.program, i)) continue;
    work.push_back({timeline.steps[i].begin, timeline.steps[i].end});
  }
  return Gaps(Union(std::move(work)), timeline.score.step);
}

std::vector<MemorySample> MemoryOverTime(const Graph& graph, const Timeline& timeline) {
  const Program& program = timeline.program;
  std::vector<Nanoseconds> used_until(program.buffers.size());
  const auto note_uses = [&](NodeId node, Nanoseconds end) {
    for (const StorageId storage : graph.used(node)) {
      used_until[storage.index()] = std::max(used_until[storage.index()], end);
    }
  };
  std::vector<std::pair<Nanoseconds, Bytes>> changes;
  for (size_t i = 0; i < program.steps.size(); ++i) {
    const Step& step = program.steps[i];
    const Nanoseconds end = timeline.steps[i].end;
    if (step.kind == StepKind::kOp) note_uses(step.node, end);
    if (step.kind == StepKind::kWait) note_uses(graph.wait(step.node).waits_for, end);
    if (step.kind == StepKind::kAllocate) changes.emplace_back(end, program.buffer(step).bytes);
    if (step.kind == StepKind::kFree) {
      changes.emplace_back(std::max(end, used_until[step.buffer.index()]),
                           Bytes() - program.buffer(step).bytes);
    }
  }
  std::stable_sort(changes.begin(), changes.end(),
                   [](const auto& a, const auto& b) { return a.first < b.first; });

  Bytes live = TotalInputBytes(graph);
  std::vector<MemorySample> samples{{.highest = live, .after = live}};
  for (const auto& [time, change] : changes) {
    if (samples.back().time < time) samples.push_back({.time = time});
    samples.back().after = live += change;
    samples.back().highest = std::max(samples.back().highest, live);
  }
  return samples;
}

}  // namespace dovetail::internal::rendering
