// Makes one plan for one policy, by walking the stream forward against a simulated clock.
//
// At each step it feeds the queues that would run dry, and then runs the best ready op that fits in
// memory. It stalls only when there is none. Waits are put off until their results are needed or
// their memory is, so that transfers may run late. The search calls this hundreds of times, so it
// keeps its arrays between calls.

#pragma once

#include <cstdint>
#include <vector>

#include "passes/overlap/draft.h"
#include "passes/overlap/launch_planner.h"
#include "passes/overlap/memory_ledger.h"
#include "passes/overlap/network.h"
#include "passes/overlap/policy.h"
#include "passes/overlap/rank_set.h"
#include "passes/overlap/ranking.h"
#include "passes/overlap/staging.h"
#include "passes/overlap/task_graph.h"

namespace dovetail::internal::overlap {

class ListScheduler {
 public:
  // The base order fits `constraints.memory_limit`.
  ListScheduler(const TaskGraph& graph, const Constraints& constraints);

  // The plan is good until the next call. Null if it ran into a cap on what is in flight.
  const Draft* Run(const Policy& policy, const Ranking& ranking, int clock_percent);

 private:
  enum class Progress : uint8_t { kBlocked, kReady, kDone };

  void Reset(const Policy& policy, const Ranking& ranking);
  bool TakeStep();
  bool Stall();
  bool FallBack(const Moment& moment);
  void AdvanceNetwork();

  // Tasks.
  void Unblock(TaskIndex task);
  void MakeReady(TaskIndex task);
  void Emit(TaskIndex task);
  // To make room, these two may run waits for transfers that have ended.
  TaskIndex ChooseTask(bool& out_of_memory);
  bool MakeRoomFor(TaskIndex task, int64_t reserve);
  bool RunTask(TaskIndex task);

  // Transfers; in list_scheduler_transfers.cc.
  bool TryLaunch(const Launch& launch);
  int64_t PendingBytes(const Flow& flow) const;
  bool Admit(FlowIndex index, int64_t reserve);
  void Grow(const Launch& launch, Staging& staging);
  void Send(int32_t first_member, const Staging& staging);
  void WaitFor(int32_t index);
  bool RetireEndedTransfer();
  bool MakeRoomInFlight(const Flow& flow);
  bool WaitForDistantTransfers();
  bool CanWaitFor(const Draft::Transfer& transfer) const;
  bool WaitsFreely(const Flow& flow) const;
  void ReleaseWaits(Draft::Transfer& transfer);
  Draft::Transfer* AwaitedBy(TaskIndex task);

  int64_t now() const { return draft_.work + stalled_; }

  const TaskGraph& graph_;
  const Constraints& constraints_;
  const bool caps_in_flight_;
  const Policy* policy_ = nullptr;
  const Ranking* ranking_ = nullptr;
  int clock_percent_ = 100;
  MemoryLedger ledger_;
  Network network_;
  LaunchPlanner planner_;
  Draft draft_;

  std::vector<int32_t> initial_blockers_;  // A wait also counts the end of its transfer.
  std::vector<int32_t> blockers_;
  std::vector<Progress> progress_;
  RankSet ready_by_rank_;
  RankSet ready_by_position_;
  TaskIndex oldest_ = 0;
  int64_t stalled_ = 0;
  int64_t compute_done_ = 0;

  std::vector<int32_t> transfer_of_;  // By flow.
  std::vector<int32_t> ended_;        // Transfers, in the order of their ends.
  size_t retired_ = 0;                // How many of those have been looked at.
  int32_t transfers_in_flight_ = 0;
  int64_t bytes_in_flight_ = 0;
  int32_t timed_ops_ = 0;
  std::vector<int32_t> timed_ops_at_start_;  // By transfer.
  int32_t first_unwaited_ = 0;
};

}  // namespace dovetail::internal::overlap
