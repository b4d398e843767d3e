#include "dovetail/analysis/step_bound.h"

#include <algorithm>
#include <map>
#include <queue>
#include <utility>
#include <vector>

#include "analysis/bucket_rules.h"
#include "analysis/shared_link.h"
#include "analysis/transfer_cost.h"
#include "ir/containers.h"
#include "ir/limits.h"
#include "ir/status.h"

namespace dovetail {
namespace {

using internal::IdVector;
using internal::Wide;

// Work on one resource that cannot begin before `head`, and that `tail` must follow.
struct Job {
  int64_t head = 0;
  int64_t work = 0;
  int64_t tail = 0;
};

// Jackson's rule is optimal when work may be interrupted: always serve the longest tail.
int64_t ShortestPreemptiveSchedule(std::vector<Job> jobs) {
  std::stable_sort(jobs.begin(), jobs.end(),
                   [](const Job& a, const Job& b) { return a.head < b.head; });
  std::priority_queue<std::pair<int64_t, int64_t>> open;  // Tail, and work left.
  int64_t now = 0;
  int64_t end = 0;
  for (size_t i = 0; i < jobs.size(); ++i) {
    now = std::max(now, jobs[i].head);
    open.emplace(jobs[i].tail, jobs[i].work);
    const int64_t next_head = i + 1 < jobs.size() ? jobs[i + 1].head : internal::kNever;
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

// The least that some bytes can cost as their share of a bucket of at most `total`. A piecewise
// linear curve has its lowest cost per byte at a corner.
class CheapestShare {
 public:
  CheapestShare(const Curve& curve, Bytes total, Nanoseconds less) : curve_(curve), less_(less) {
    for (const Curve::Point& point : curve.points) {
      if (point.bytes < total) corners_.push_back({point.bytes, point.time - less, point.bytes});
    }
    corners_.push_back({total, curve.At(total) - less, total});
    for (size_t i = corners_.size() - 1; i-- > 0;) {
      const Corner& later = corners_[i + 1];
      Corner& own = corners_[i];
      if (Wide{later.time.count()} * own.bytes.count() <=
          Wide{own.time.count()} * later.bytes.count()) {
        own = {own.from, later.time, later.bytes};
      }
    }
  }

  int64_t Of(Bytes bytes) const {
    if (bytes == Bytes()) return 0;
    const Corner& best = *std::partition_point(corners_.begin(), corners_.end(),
                                               [&](const Corner& c) { return c.from < bytes; });
    const Wide share = Wide{best.time.count()} * bytes.count() / best.bytes.count();
    const Wide alone = (curve_.At(bytes) - less_).count();
    // Between corners the curve rounds down.
    return std::max<int64_t>(static_cast<int64_t>(std::min(share, alone)) - 1, 0);
  }

 private:
  // The cheapest corner at or above `from`.
  struct Corner {
    Bytes from;
    Nanoseconds time;
    Bytes bytes;
  };

  const Curve& curve_;
  Nanoseconds less_;
  std::vector<Corner> corners_;
};

class Bounder {
 public:
  explicit Bounder(const Graph& graph)
      : graph_(graph),
        launch_(graph.info().launch_time.count()),
        link_of_(internal::NumberLinks(graph)),
        costs_(graph.nodes()),
        heads_(graph.nodes()),
        tails_(graph.nodes()),
        queues_(graph.groups().size()),
        links_(graph.groups().size()) {}

  absl::StatusOr<Nanoseconds> Run() && {
    Wide total = 0;
    for (NodeId node : graph_.collectives()) {
      const Collective& collective = graph_.collective(node);
      costs_[node] = internal::CostOfTransfer(graph_, collective, collective.bytes);
      total += costs_[node].total.count() + launch_;
    }
    if (total > 8 * internal::kMaxTotal) {
      return internal::BadInput("the times of the transfers add up to more than 2^61 ns");
    }
    int64_t bound = FindLongestPaths();
    AddJobs();
    bound = std::max(bound, ShortestPreemptiveSchedule(std::move(stream_)));
    for (auto& jobs : queues_) bound = std::max(bound, ShortestPreemptiveSchedule(std::move(jobs)));
    for (auto& jobs : links_) bound = std::max(bound, ShortestPreemptiveSchedule(std::move(jobs)));
    return Nanoseconds(bound);
  }

 private:
  int64_t TimeOf(NodeId node) const {
    return graph_.kind(node) == NodeKind::kOp ? graph_.op(node).time.count() : 0;
  }
  int64_t Flight(NodeId start) const { return launch_ + costs_[start].total.count(); }
  int64_t TailOfTransfer(NodeId start) const {
    const NodeId wait = graph_.first_wait(start);
    return wait.valid() ? tails_[wait] : 0;
  }

  int64_t FindLongestPaths() {
    for (NodeId node : graph_.nodes()) {
      const int64_t end = heads_[node] + TimeOf(node);
      for (NodeId next : graph_.successors(node)) heads_[next] = std::max(heads_[next], end);
      if (const NodeId wait = graph_.first_wait(node); wait.valid()) {
        heads_[wait] = std::max(heads_[wait], end + Flight(node));
      }
    }
    int64_t longest = 0;
    for (int32_t index = graph_.nodes().size() - 1; index >= 0; --index) {
      const NodeId node(index);
      if (graph_.kind(node) == NodeKind::kCollective) {
        tails_[node] = std::max(tails_[node], Flight(node) + TailOfTransfer(node));
      }
      const int64_t path = tails_[node] + TimeOf(node);
      for (NodeId other : graph_.predecessors(node)) tails_[other] = std::max(tails_[other], path);
      longest = std::max(longest, path);
    }
    return longest;
  }

  void AddJobs() {
    std::map<decltype(internal::BucketKey(std::declval<Collective>())), std::vector<NodeId>>
        families;
    for (NodeId node : graph_.nodes()) {
      if (TimeOf(node) > 0) stream_.push_back({heads_[node], TimeOf(node), tails_[node]});
      if (graph_.kind(node) != NodeKind::kCollective) continue;
      if (internal::WhyUnbucketable(graph_, node)) {
        const auto [latency, total] = costs_[node];
        AddTransfer(node, launch_, total.count(), (total - latency).count());
      } else {
        families[internal::BucketKey(graph_.collective(node))].push_back(node);
      }
    }
    for (const auto& family : families) AddFamily(family.second);
  }

  void AddFamily(absl::Span<const NodeId> members) {
    const Collective& first = graph_.collective(members[0]);
    const Group& group = graph_.group(first.group);
    const bool copies = group.bucketing == Bucketing::kCopy;
    const auto packed = [&](NodeId member) {
      return copies ? internal::SentBytes(graph_, graph_.collective(member)) : Bytes();
    };
    const auto unpacked = [&](NodeId member) {
      const bool unpacks = copies && first.kind == CollectiveKind::kAllGather;
      return unpacks ? graph_.storage(graph_.made(member)[0]).bytes : Bytes();
    };
    Bytes all_bytes;
    Bytes all_packed;
    Bytes all_unpacked;
    for (NodeId member : members) {
      all_bytes += graph_.collective(member).bytes;
      all_packed += packed(member);
      all_unpacked += unpacked(member);
    }
    const Curve& curve = group.costs.find(first.kind)->second;
    const CheapestShare queue(curve, all_bytes, {});
    const CheapestShare link(curve, all_bytes, curve.latency());
    const CheapestShare pack(graph_.info().copy_cost, all_packed, {});
    const CheapestShare unpack(graph_.info().copy_cost, all_unpacked, {});
    for (NodeId member : members) {
      const Bytes bytes = graph_.collective(member).bytes;
      const int64_t copying = pack.Of(packed(member)) + unpack.Of(unpacked(member));
      AddTransfer(member, std::min(launch_, copying), queue.Of(bytes), link.Of(bytes));
    }
  }

  void AddTransfer(NodeId start, int64_t stream_work, int64_t queue_work, int64_t link_work) {
    const GroupId group = graph_.collective(start).group;
    const int64_t head = heads_[start] + launch_;
    const int64_t tail = TailOfTransfer(start);
    stream_.push_back({heads_[start], stream_work, tail});
    queues_[group.index()].push_back({head, queue_work, tail});
    links_[link_of_[group]].push_back({head + costs_[start].latency.count(), link_work, tail});
  }

  const Graph& graph_;
  int64_t launch_;
  IdVector<GroupId, int32_t> link_of_;
  IdVector<NodeId, internal::TransferCost> costs_;
  IdVector<NodeId, int64_t> heads_;  // The longest path before a node,
  IdVector<NodeId, int64_t> tails_;  // and after it.
  std::vector<Job> stream_;
  std::vector<std::vector<Job>> queues_;
  std::vector<std::vector<Job>> links_;
};

}  // namespace

absl::StatusOr<Nanoseconds> StepBound(const Graph& graph) {
  DOVETAIL_RETURN_IF_ERROR(internal::CheckPriced(graph));
  return Bounder(graph).Run();
}

}  // namespace dovetail
