#include "passes/overlap/launch_planner.h"

#include <algorithm>
#include <tuple>

#include "ir/limits.h"

namespace dovetail::internal::overlap {

LaunchPlanner::LaunchPlanner(const TaskGraph& graph, const Constraints& constraints,
                             const Network& network)
    : graph_(graph),
      constraints_(constraints),
      network_(network),
      lane_of_(graph.flows.size()),
      need_rank_(graph.flows.size()),
      latest_start_(graph.flows.size()),
      slot_of_(graph.flows.size()),
      flow_in_slot_(graph.flows.size()),
      ready_slots_(Count(graph.flows)) {}

void LaunchPlanner::Reset(const Policy& policy, const Ranking& ranking) {
  policy_ = &policy;
  ranking_ = &ranking;
  waiting_lanes_.clear();
  ready_slots_.Clear();
  ready_.assign(graph_.flows.size(), false);
  next_listed_ = run_end_ = 0;
  turn_ = 0;
  AssignLanes();
  FindLatestStarts();
}

LaunchPlanner::LaneKind LaunchPlanner::KindOfLane(FlowIndex index) const {
  const Flow& flow = graph_.flows[index];
  const FamilyPolicy& policy = policy_->families[flow.family];
  const bool small = (flow.bytes <= policy.largest_member) != policy_->flows[index].switches_sides;
  if (!small || !flow.bucketable || policy.hard_size_limit < 0) return kAlone;
  const bool saved = policy_->ranking.defers_light_ops && flow.is_slight() &&
                     !graph_.families[flow.family].prefetches;
  return saved ? kSavedForLast : kInBuckets;
}

void LaunchPlanner::AssignLanes() {
  lanes_.clear();
  for (int32_t family = 0; family < Count(graph_.families); ++family) {
    for (const LaneKind kind : {kAlone, kInBuckets, kSavedForLast})
      lanes_.push_back({family, kind});
  }
  for (FlowIndex index = 0; index < Count(graph_.flows); ++index) {
    const Flow& flow = graph_.flows[index];
    lane_of_[index] = kLaneKinds * flow.family + KindOfLane(index);
    Lane& lane = lanes_[lane_of_[index]];
    ++lane.left_count;
    lane.left_bytes += flow.bytes;
  }
  int32_t slots = 0;
  for (Lane& lane : lanes_) {
    lane.first_slot = std::exchange(slots, slots + lane.left_count);
    if (!lane.buckets() || lane.left_count == 0) continue;
    const int64_t size = std::min(policy_->families[lane.family].full_size, lane.left_bytes);
    const int64_t time = graph_.families[lane.family].curve->At(Bytes(size)).count();
    lane.bytes_per_microsecond = size / (time / 1000 + 1) + 1;
  }
  for (int32_t rank = 0; rank < Count(graph_.flows); ++rank) {
    const FlowIndex flow = ranking_->flows_by_need[rank];
    Lane& lane = lanes_[lane_of_[flow]];
    need_rank_[flow] = rank;
    slot_of_[flow] = lane.first_slot + lane.ready_count++;
    flow_in_slot_[slot_of_[flow]] = flow;
  }
  for (Lane& lane : lanes_) lane.ready_count = 0;
}

// A prefetch must also leave time for those behind it in its queue.
void LaunchPlanner::FindLatestStarts() {
  std::vector<int64_t> next_start(graph_.graph->groups().size(), kNever);
  for (int32_t rank = Count(graph_.flows) - 1; rank >= 0; --rank) {
    const FlowIndex index = ranking_->flows_by_need[rank];
    const Flow& flow = graph_.flows[index];
    latest_start_[index] = ranking_->needed_at[flow.start];
    if (!graph_.families[flow.family].prefetches) continue;
    const Lane& lane = lanes_[lane_of_[index]];
    const int64_t share =
        lane.buckets()
            ? std::min(flow.bytes / lane.bytes_per_microsecond, flow.duration / 1000) * 1000
            : flow.duration;
    next_start[flow.queue] = std::min(latest_start_[index], next_start[flow.queue] - share);
    latest_start_[index] = next_start[flow.queue];
  }
}

void LaunchPlanner::MarkReady(FlowIndex flow) {
  Lane& lane = lanes_[lane_of_[flow]];
  ready_[flow] = true;
  ready_slots_.Insert(slot_of_[flow]);
  lane.ready_bytes += graph_.flows[flow].bytes;
  if (lane.ready_count++ == 0) waiting_lanes_.push_back(lane_of_[flow]);
  if (lane.head == kNone || slot_of_[flow] < slot_of_[lane.head]) lane.head = flow;
}

void LaunchPlanner::MarkStarted(FlowIndex flow) {
  Lane& lane = lanes_[lane_of_[flow]];
  const int64_t bytes = graph_.flows[flow].bytes;
  ready_slots_.Erase(slot_of_[flow]);
  lane.ready_bytes -= bytes;
  lane.left_bytes -= bytes;
  lane.sent_bytes += bytes;
  --lane.left_count;
  ++next_listed_;
  if (--lane.ready_count == 0) {
    lane.head = kNone;
    std::erase(waiting_lanes_, lane_of_[flow]);
  } else if (lane.head == flow) {
    lane.head = flow_in_slot_[ready_slots_.From(slot_of_[flow])];
  }
}

FlowIndex LaunchPlanner::NextCompanion(FlowIndex flow) const {
  const FlowIndex head = lanes_[lane_of_[flow]].head;
  return !constraints_.keep_collective_order || head == next_listed_ ? head : kNone;
}

absl::Span<const Launch> LaunchPlanner::Propose(const Moment& moment) {
  proposals_.clear();
  if (!constraints_.keep_collective_order) {
    // Graphs with more lanes than this, which are rare, take turns.
    constexpr size_t kMaxLanes = 64;
    for (size_t i = 0; i < std::min(waiting_lanes_.size(), kMaxLanes); ++i) {
      if (++turn_ >= waiting_lanes_.size()) turn_ = 0;
      Consider(lanes_[waiting_lanes_[turn_]], moment);
    }
  } else if (next_listed_ < Count(ready_) && ready_[next_listed_]) {
    Consider(lanes_[lane_of_[next_listed_]], moment);
  }
  if (proposals_.empty()) return {};
  std::sort(proposals_.begin(), proposals_.end(), [](const Proposal& a, const Proposal& b) {
    return std::tie(a.tier, a.need_rank) < std::tie(b.tier, b.need_rank);
  });
  launches_.clear();
  for (const Proposal& proposal : proposals_) launches_.push_back(proposal.launch);
  return launches_;
}

// How much longer than until the next chance the lane could wait, and its head still be in time.
int64_t LaunchPlanner::Slack(const Lane& lane, FlowIndex head, const Moment& moment) const {
  const int64_t begin = std::max(network_.DrainTime(graph_.flows[head].queue), moment.next_chance);
  int64_t slack = latest_start_[head] - moment.progress - (begin - moment.now);
  if (lane.buckets() && !graph_.families[lane.family].prefetches) {
    slack -= std::min(lane.ready_bytes / lane.bytes_per_microsecond, kMaxQuantity / 1000) * 1000;
  }
  return slack;
}

int64_t LaunchPlanner::BucketSize(const Lane& lane, FlowIndex head, int64_t slack) const {
  if (!lane.buckets()) return -1;
  const FamilyPolicy& policy = policy_->families[lane.family];
  if (lane.kind == kSavedForLast) return policy.hard_size_limit;
  const Wide in_time = Wide{std::max<int64_t>(slack, 0) / 2000} * lane.bytes_per_microsecond;
  const int64_t growing = std::max(Percent(lane.sent_bytes, policy.growth_percent),
                                   static_cast<int64_t>(std::min<Wide>(in_time, kMaxQuantity)));
  const int64_t shrinking = Percent(lane.left_bytes, policy.shrink_percent);
  const int64_t size = std::min(policy.end_size + std::min(growing, shrinking), policy.full_size);
  return std::min(Percent(size, policy_->flows[head].size_percent), policy.hard_size_limit);
}

// Whether holding the lane back could bring its head more company.
bool LaunchPlanner::CanGrow(const Lane& lane) {
  if (!constraints_.keep_collective_order) return lane.ready_count < lane.left_count;
  const auto in_lane = [&](FlowIndex flow) {
    return flow < Count(graph_.flows) && lane_of_[flow] == lane_of_[lane.head];
  };
  run_end_ = std::max(run_end_, next_listed_);
  while (in_lane(run_end_) && ready_[run_end_]) ++run_end_;
  return in_lane(run_end_);
}

void LaunchPlanner::Consider(const Lane& lane, const Moment& moment) {
  const FlowIndex head = lane.head;
  if (lane.kind == kSavedForLast && !moment.out_of_memory) {
    // Until then its feeders fill stalls.
    const bool is_last = moment.out_of_work || (moment.stalls && !CanGrow(lane));
    if (!is_last) return;
  }

  const Flow& flow = graph_.flows[head];
  const Family& family = graph_.families[lane.family];
  const int64_t preparation = std::max(lane.preparation, flow.feed_time);
  const int64_t horizon = moment.next_chance + preparation;
  const bool runs_dry = network_.DrainTime(flow.queue) <= horizon;
  // A launch costs nothing in a stall.
  const bool is_free = moment.stalls && policy_->launches_in_stalls && family.prefetches &&
                       moment.now + preparation < moment.next_chance;
  if (!runs_dry && !is_free) return;

  const FamilyPolicy& policy = policy_->families[lane.family];
  const int64_t slack = Slack(lane, head, moment);
  const bool urgent = runs_dry && ((slack <= policy.lead && !policy.patient) || moment.out_of_work);
  const bool yields =
      policy.yield == Yield::kAlways || (policy.yield == Yield::kUntilUrgent && !urgent);
  if (yields && network_.LinkDrainTime(flow.queue) > horizon) return;

  Launch launch{.first = head, .max_bytes = BucketSize(lane, head, slack)};
  int64_t worthwhile = Percent(std::max<int64_t>(launch.max_bytes, 0), policy.fill_percent);
  Tier tier = Tier::kUrgent;
  if (!urgent && family.prefetches) {
    tier = Tier::kPrefetch;
    launch.reserve = policy_->prefetch_reserve;
    launch.first_reserve = launch.reserve + 2 * std::min(worthwhile, lane.ready_bytes);
  } else if (!urgent) {
    tier = Tier::kFreesMemory;
    // Held any longer, the bucket might find no room to be packed.
    const int64_t needed = policy.patient ? lane.ready_bytes : 2 * lane.ready_bytes;
    if (moment.out_of_memory || moment.free_memory < needed) worthwhile = 0;
  }
  if (!urgent && lane.ready_bytes < worthwhile && CanGrow(lane)) return;
  proposals_.push_back({tier, need_rank_[head], launch});
}

Launch LaunchPlanner::Insist(FlowIndex flow, const Moment& moment) const {
  const Lane& lane = lanes_[lane_of_[flow]];
  return {.first = flow, .max_bytes = BucketSize(lane, flow, Slack(lane, flow, moment))};
}

}  // namespace dovetail::internal::overlap
