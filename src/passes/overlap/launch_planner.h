// Decides which collectives to start next, and how large a bucket to make of them.
//
// A queue gets more work only when it would otherwise run dry. What is urgent goes first, then
// what frees memory, then prefetches. Buckets form from whatever is ready at that moment, so they
// cannot close a cycle, and they grow by themselves when the queue falls behind.

#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/overlap/network.h"
#include "passes/overlap/policy.h"
#include "passes/overlap/rank_set.h"
#include "passes/overlap/ranking.h"
#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

// The stream's situation.
struct Moment {
  int64_t now = 0;
  int64_t next_chance = 0;  // When it could launch again if it does not now.
  int64_t progress = 0;     // In the units of Ranking::needed_at.
  int64_t free_memory = 0;  // Once the next op has its own.
  bool stalls = false;      // No op can run until then.
  bool out_of_memory = false;
  bool out_of_work = false;  // Nothing runs or is in flight, so nothing is worth holding back.
};

struct Launch {
  FlowIndex first = kNone;
  int64_t max_bytes = -1;     // Of the bucket; negative if it goes alone.
  int64_t reserve = 0;        // Memory to leave free.
  int64_t first_reserve = 0;  // The same with room for the rest of a worthwhile bucket.
};

class LaunchPlanner {
 public:
  LaunchPlanner(const TaskGraph& graph, const Constraints& constraints, const Network& network);

  void Reset(const Policy& policy, const Ranking& ranking);

  void MarkReady(FlowIndex flow);
  void MarkStarted(FlowIndex flow);

  // What to try, best first.
  absl::Span<const Launch> Propose(const Moment& moment);
  // For a collective that has to go now.
  Launch Insist(FlowIndex flow, const Moment& moment) const;
  // The next ready collective that may share a bucket with this one, or kNone.
  FlowIndex NextCompanion(FlowIndex flow) const;

  // Notes how long the stream took to get a transfer out, to begin that much earlier next time.
  void NotePreparation(FlowIndex first, int64_t time) {
    lanes_[lane_of_[first]].preparation = time;
  }

 private:
  // Each family has one lane of each kind.
  enum LaneKind { kAlone, kInBuckets, kSavedForLast, kLaneKinds };
  struct Lane {
    bool buckets() const { return kind != kAlone; }
    int32_t family = 0;
    LaneKind kind = kAlone;
    int32_t first_slot = 0;
    FlowIndex head = kNone;  // The ready one that is needed first.
    int32_t ready_count = 0;
    int32_t left_count = 0;
    int64_t ready_bytes = 0;
    int64_t left_bytes = 0;
    int64_t sent_bytes = 0;
    int64_t preparation = 0;
    int64_t bytes_per_microsecond = 1;
  };
  enum class Tier { kUrgent, kFreesMemory, kPrefetch };
  struct Proposal {
    Tier tier;
    int32_t need_rank;
    Launch launch;
  };

  LaneKind KindOfLane(FlowIndex index) const;
  void AssignLanes();
  void FindLatestStarts();
  void Consider(const Lane& lane, const Moment& moment);
  int64_t Slack(const Lane& lane, FlowIndex head, const Moment& moment) const;
  int64_t BucketSize(const Lane& lane, FlowIndex head, int64_t slack) const;
  bool CanGrow(const Lane& lane);

  const TaskGraph& graph_;
  const Constraints& constraints_;
  const Network& network_;
  const Policy* policy_ = nullptr;
  const Ranking* ranking_ = nullptr;

  std::vector<Lane> lanes_;
  std::vector<int32_t> waiting_lanes_;  // Those with a head.
  size_t turn_ = 0;
  std::vector<int32_t> lane_of_;
  std::vector<int32_t> need_rank_;
  std::vector<int64_t> latest_start_;
  // Slots order the flows by lane, and within it by need.
  std::vector<int32_t> slot_of_;
  std::vector<FlowIndex> flow_in_slot_;
  RankSet ready_slots_;
  std::vector<char> ready_;
  // When the listed order is kept: the next to go, and the end of its run of ready companions.
  FlowIndex next_listed_ = 0;
  FlowIndex run_end_ = 0;

  std::vector<Proposal> proposals_;
  std::vector<Launch> launches_;
};

}  // namespace dovetail::internal::overlap
