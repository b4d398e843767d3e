#include "passes/streams/list_scheduler.h"

#include <algorithm>
#include <utility>

#include "ir/limits.h"
#include "passes/streams/clock_table.h"
#include "passes/streams/device_load.h"

namespace dovetail::internal::streams {
namespace {

// A node that has been placed, after which an event can be recorded.
struct Placed {
  Position position = kEntry;
  int stream = 0;
  Nanoseconds end{};
  Nanoseconds transfer_end{};
};

// When a node would run on some stream.
struct Slot {
  int syncs = 0;
  Nanoseconds begin{};
};

class ListScheduler {
 public:
  ListScheduler(const Graph& graph, const Precedence& precedence, int streams, const Prices& prices)
      : precedence_(precedence),
        prices_(prices),
        sync_time_(graph.info().sync_time),
        placed_(graph.nodes()),
        tails_(streams),
        seen_(graph.nodes().size() + 1, streams, kEntry),
        queue_seen_(graph.groups().size(), streams, kEntry),
        transfer_seen_(graph.collectives().size(), streams, kEntry),
        transfer_of_(graph.nodes()),
        queue_free_(graph.groups()) {
    draft_.plan.streams.resize(graph.nodes().size());
    draft_.begins.resize(graph.nodes().size());
    for (auto node = precedence.order.rbegin(); node != precedence.order.rend(); ++node) {
      if (precedence.tasks[*node].critical) critical_left_.push_back(*node);
    }
    if (!critical_left_.empty()) horizon_ = precedence.tasks[critical_left_.back()].remaining;
  }

  Draft Run(const Lists<NodeId>& runs) && {
    for (int32_t i = 0; i < runs.size(); ++i) {
      const absl::Span<const NodeId> run = runs[i];
      FindSources(run.front());
      const int stream = ChooseStream(run);
      Place(run.front(), stream);
      for (const NodeId follower : run.subspan(1)) {
        FindSources(follower);
        Place(follower, stream);
      }
    }
    return std::move(draft_);
  }

 private:
  // The latest node of each stream that is certain to have ended once `node` has.
  ConstClock Seen(const Placed& node) const { return seen_[node.position + 1]; }
  bool Implies(const Placed& later, const Placed& earlier) const {
    return Seen(later)[earlier.stream] >= earlier.position;
  }

  void DropImpliedSources() {
    for (size_t i = sources_.size(); i-- > 0;) {
      const auto implies = [&](const Placed& other) {
        return other.position > sources_[i].position && Implies(other, sources_[i]);
      };
      if (std::any_of(sources_.begin(), sources_.end(), implies)) {
        sources_.erase(sources_.begin() + i);
      }
    }
  }

  // The predecessors that no other implies, nor the transfer that `node` waits for.
  void FindSources(NodeId node) {
    sources_.clear();
    const NodeId awaited = precedence_.tasks[node].stalls_for;
    for (const NodeId predecessor : precedence_.predecessors[node]) {
      const Placed& source = placed_[predecessor];
      if (awaited.valid() &&
          transfer_seen_[transfer_of_[awaited]][source.stream] >= source.position) {
        continue;
      }
      const auto rival = std::find_if(sources_.begin(), sources_.end(), [&](const Placed& other) {
        return other.stream == source.stream;
      });
      if (rival == sources_.end()) {
        sources_.push_back(source);
      } else if (rival->position < source.position) {
        *rival = source;
      }
    }
    DropImpliedSources();
  }

  // As if the device had room.
  Slot ReadySlot(const Task& task, int stream) const {
    const Placed& tail = tails_[stream];
    Slot slot{.begin = tail.end};
    for (const Placed& source : sources_) {
      if (Implies(tail, source)) continue;
      ++slot.syncs;
      slot.begin = std::max(slot.begin, source.end);
    }
    slot.begin += sync_time_ * slot.syncs;
    if (task.stalls_for.valid()) {
      slot.begin = std::max(slot.begin, placed_[task.stalls_for].transfer_end);
    }
    return slot;
  }

  // How long the step is then bound to take, if it ran on stream 0 ahead of the critical path.
  Nanoseconds CriticalPathEnd(const Task& task, Nanoseconds run_end) const {
    if (critical_left_.empty()) return {};
    const Task& next = precedence_.tasks[critical_left_.back()];
    const bool delayed_anyway = task.occupancy + next.occupancy > DeviceLoad::kFull;
    return delayed_anyway ? Nanoseconds() : run_end + next.remaining;
  }

  int ChooseStream(absl::Span<const NodeId> run) const {
    const Task& task = precedence_.tasks[run.front()];
    Nanoseconds run_time;
    bool rejoins = false;
    for (const NodeId node : run) {
      const Task& member = precedence_.tasks[node];
      if (member.critical || member.prologue) return 0;
      run_time += member.time;
      rejoins |= member.feeds_critical;
    }
    const auto cost_of = [&](int stream, Slot slot) {
      const int sync_back = rejoins && stream != 0 ? 1 : 0;
      Nanoseconds step = std::max(horizon_, slot.begin + task.remaining + sync_time_ * sync_back);
      if (stream == 0) step = std::max(step, CriticalPathEnd(task, slot.begin + run_time));
      // One more nanosecond, so that even a free sync is not taken for nothing.
      return Wide{kStepPrice} * step.count() + Wide{prices_.delay} * slot.begin.count() +
             Wide{prices_.sync} * (sync_time_.count() + 1) * (slot.syncs + sync_back);
    };

    int best = 0;
    Wide least = 0;
    for (int stream = 0; stream < std::min(streams_used_ + 1, Count(tails_)); ++stream) {
      Slot slot = ReadySlot(task, stream);
      if (stream > 0 && cost_of(stream, slot) >= least) continue;
      slot.begin = load_.FirstFit(slot.begin, task.time, task.occupancy);
      const Wide cost = cost_of(stream, slot);
      if (stream > 0 && cost >= least) continue;
      best = stream;
      least = cost;
    }
    return best;
  }

  void Place(NodeId node, int stream) {
    const Task& task = precedence_.tasks[node];
    std::erase_if(sources_, [&](const Placed& source) { return Implies(tails_[stream], source); });
    const Nanoseconds begin =
        load_.FirstFit(ReadySlot(task, stream).begin, task.time, task.occupancy);
    load_.Add(begin, task.time, task.occupancy);

    Plan& plan = draft_.plan;
    Placed& placed = placed_[node];
    placed = {.position = Count(plan.order), .stream = stream, .end = begin + task.time};
    const Clock seen = seen_[placed.position + 1];
    KeepLater(seen, Seen(tails_[stream]));
    for (const Placed& source : sources_) {
      KeepLater(seen, Seen(source));
      plan.syncs.push_back({.after = plan.order[source.position], .before = node});
    }
    if (task.stalls_for.valid()) KeepLater(seen, transfer_seen_[transfer_of_[task.stalls_for]]);
    seen[stream] = placed.position;
    if (task.group.valid()) Enqueue(node);

    tails_[stream] = placed;
    streams_used_ = std::max(streams_used_, stream + 1);
    if (task.critical) critical_left_.pop_back();
    horizon_ = std::max(horizon_, begin + task.remaining);
    plan.order.push_back(node);
    plan.streams[node.index()] = stream;
    draft_.begins[node.index()] = begin;
    draft_.step = std::max({draft_.step, placed.end, placed.transfer_end});
  }

  // A transfer ends after its own start and all the earlier starts of its group.
  void Enqueue(NodeId collective) {
    const Task& task = precedence_.tasks[collective];
    Placed& placed = placed_[collective];
    Nanoseconds& free = queue_free_[task.group];
    placed.transfer_end = free = std::max(free, placed.end) + task.transfer;
    KeepLater(queue_seen_[task.group.index()], Seen(placed));
    transfer_of_[collective] = transfers_++;
    KeepLater(transfer_seen_[transfer_of_[collective]], queue_seen_[task.group.index()]);
  }

  const Precedence& precedence_;
  const Prices prices_;
  const Nanoseconds sync_time_;

  IdVector<NodeId, Placed> placed_;
  std::vector<Placed> tails_;  // The last node of each stream, or the graph's entry.
  int streams_used_ = 1;
  DeviceLoad load_;
  std::vector<NodeId> critical_left_;  // The next one last.
  Nanoseconds horizon_;                // The step can no longer be shorter than this.

  ClockTable seen_;
  ClockTable queue_seen_;
  ClockTable transfer_seen_;
  IdVector<NodeId, int32_t> transfer_of_;
  int32_t transfers_ = 0;
  IdVector<GroupId, Nanoseconds> queue_free_;

  std::vector<Placed> sources_;  // Of the node being placed; at most one for each stream.
  Draft draft_;
};

}  // namespace

Draft ListSchedule(const Graph& graph, const Precedence& precedence, const Lists<NodeId>& runs,
                   int streams, const Prices& prices) {
  return ListScheduler(graph, precedence, streams, prices).Run(runs);
}

}  // namespace dovetail::internal::streams
