// The main loop, and ops. Starts and waits are in list_scheduler_transfers.cc.

#include "passes/overlap/list_scheduler.h"

#include <algorithm>

namespace dovetail::internal::overlap {

ListScheduler::ListScheduler(const TaskGraph& graph, const Constraints& constraints)
    : graph_(graph),
      constraints_(constraints),
      caps_in_flight_(constraints.max_transfers_in_flight || constraints.max_bytes_in_flight ||
                      constraints.max_prefetch_distance),
      ledger_(graph, constraints.memory_limit),
      network_(*graph.graph),
      planner_(graph, constraints, network_),
      initial_blockers_(graph.predecessor_counts),
      ready_by_rank_(graph.size()),
      ready_by_position_(graph.size()),
      transfer_of_(graph.flows.size()) {
  for (const Flow& flow : graph.flows) {
    if (flow.wait != kNone) ++initial_blockers_[flow.wait];
  }
}

const Draft* ListScheduler::Run(const Policy& policy, const Ranking& ranking, int clock_percent) {
  clock_percent_ = clock_percent;
  Reset(policy, ranking);
  RunTask(0);
  while (Count(draft_.order) < graph_.size()) {
    if (!TakeStep()) return nullptr;
  }
  return &draft_;
}

void ListScheduler::Reset(const Policy& policy, const Ranking& ranking) {
  policy_ = &policy;
  ranking_ = &ranking;
  ledger_.Reset();
  network_.Reset();
  planner_.Reset(policy, ranking);
  draft_.Clear();
  blockers_ = initial_blockers_;
  progress_.assign(graph_.size(), Progress::kBlocked);
  ready_by_rank_.Clear();
  ready_by_position_.Clear();
  ended_.clear();
  timed_ops_at_start_.clear();
  oldest_ = transfers_in_flight_ = timed_ops_ = first_unwaited_ = 0;
  stalled_ = compute_done_ = bytes_in_flight_ = 0;
  retired_ = 0;
  for (TaskIndex task = 0; task < graph_.size(); ++task) {
    if (initial_blockers_[task] == 0) MakeReady(task);
  }
}

bool ListScheduler::TakeStep() {
  AdvanceNetwork();
  // Looking for room may run waits, which changes what is best. The step then ends there.
  size_t emitted = draft_.order.size();
  const auto has_moved_on = [&] {
    return std::exchange(emitted, draft_.order.size()) != draft_.order.size();
  };

  Moment moment{.now = now(), .progress = compute_done_};
  const TaskIndex next = ChooseTask(moment.out_of_memory);
  if (has_moved_on() && (next == kNone || progress_[next] == Progress::kDone)) return true;
  moment.free_memory = ledger_.room_now();
  if (next == kNone) {
    moment.stalls = true;
    moment.out_of_work = network_.idle();
    moment.next_chance = moment.out_of_work ? moment.now : network_.EarliestEnd();
  } else {
    const Draft::Transfer* awaited = AwaitedBy(next);
    const int64_t time = awaited != nullptr ? awaited->unpack_time : graph_.tasks[next].time;
    if (time == 0) return RunTask(next);
    moment.next_chance = moment.now + time;
    moment.free_memory -= ledger_.rise(next);
  }
  for (const Launch& launch : planner_.Propose(moment)) {
    if (TryLaunch(launch) || has_moved_on()) return true;
  }
  return next != kNone ? RunTask(next) : Stall() || FallBack(moment);
}

void ListScheduler::AdvanceNetwork() {
  while (network_.next_event() <= now()) {
    for (const int32_t index : network_.Step()) {
      ended_.push_back(index);
      Draft::Transfer& transfer = draft_.transfers[index];
      if (transfer.lead_wait == kNone) continue;
      Unblock(transfer.lead_wait);
      if (progress_[transfer.lead_wait] == Progress::kReady) ReleaseWaits(transfer);
    }
  }
}

// Idles until a transfer ends. A stream idles only in a wait, so that transfer's goes in.
bool ListScheduler::Stall() {
  if (network_.idle()) return false;
  size_t seen = ended_.size();
  while (!network_.idle()) {
    stalled_ = network_.next_event() - draft_.work;
    AdvanceNetwork();
    for (; seen < ended_.size(); ++seen) {
      const Draft::Transfer& transfer = draft_.transfers[ended_[seen]];
      if (!transfer.may_stall) continue;
      if (CanWaitFor(transfer)) WaitFor(ended_[seen]);
      return true;
    }
  }
  return true;
}

// The way out: the oldest task left is ready, and fits.
bool ListScheduler::FallBack(const Moment& moment) {
  const Task& task = graph_.tasks[oldest_];
  if (task.kind != TaskKind::kStart) return RunTask(oldest_);
  return TryLaunch(planner_.Insist(task.flow, moment));
}

void ListScheduler::Unblock(TaskIndex task) {
  if (--blockers_[task] == 0) MakeReady(task);
}

void ListScheduler::MakeReady(TaskIndex index) {
  const Task& task = graph_.tasks[index];
  progress_[index] = Progress::kReady;
  if (task.kind == TaskKind::kStart) return planner_.MarkReady(task.flow);
  ready_by_rank_.Insert(ranking_->rank_of[index]);
  if (task.kind != TaskKind::kFeeder) return ready_by_position_.Insert(index);
  // A collective counts as ready once its feeders could run.
  const Flow& flow = graph_.flows[task.flow];
  if (index == flow.first_task) Unblock(flow.start);
}

void ListScheduler::Emit(TaskIndex index) {
  draft_.order.push_back(index);
  progress_[index] = Progress::kDone;
  while (oldest_ + 1 < graph_.size() && progress_[oldest_] == Progress::kDone) ++oldest_;
  ledger_.NoteOldest(oldest_);
  const TaskKind kind = graph_.tasks[index].kind;
  if (kind != TaskKind::kStart) {
    ready_by_rank_.Erase(ranking_->rank_of[index]);
    ready_by_position_.Erase(index);
  }
  // A start heard of its feeders and of other starts earlier.
  const bool told_starts = kind == TaskKind::kFeeder || kind == TaskKind::kStart;
  for (TaskIndex next : graph_.successors[index]) {
    if (!told_starts || graph_.tasks[next].kind != TaskKind::kStart) Unblock(next);
  }
}

TaskIndex ListScheduler::ChooseTask(bool& out_of_memory) {
  constexpr int kMaxTries = 4;
  int32_t rank = ready_by_rank_.From(0);
  for (int tries = 0; tries < kMaxTries && rank != kNone; ++tries) {
    TaskIndex index = ranking_->by_rank[rank];
    const Task& task = graph_.tasks[index];
    int64_t reserve = 0;
    if (const Draft::Transfer* awaited = AwaitedBy(index)) {
      index = awaited->lead_wait;
    } else if (task.kind == TaskKind::kFeeder) {
      reserve = std::max(policy_->filler_reserve, policy_->prefetch_reserve);
    } else if (ranking_->needed_at[index] > compute_done_) {
      reserve = policy_->filler_reserve;
    }
    if (MakeRoomFor(index, reserve)) return index;
    out_of_memory |= reserve == 0;
    rank = ready_by_rank_.From(rank + 1);
  }
  if (!out_of_memory) return kNone;
  // The nearer a task is to its turn, the likelier it is to fit.
  const TaskIndex oldest_ready = ready_by_position_.From(0);
  return oldest_ready != kNone && MakeRoomFor(oldest_ready, 0) ? oldest_ready : kNone;
}

bool ListScheduler::MakeRoomFor(TaskIndex task, int64_t reserve) {
  if (ledger_.rise(task) == 0) return true;
  if (task != oldest_ || reserve > 0) {
    const int64_t growth = ledger_.Growth(task);
    if (growth <= 0) reserve = 0;
    while (growth > 0 && !ledger_.HasRoomUntil(task, growth + reserve)) {
      if (reserve > 0 || !RetireEndedTransfer()) return false;
    }
  }
  while (ledger_.rise(task) + reserve > ledger_.room_now()) {
    if (!RetireEndedTransfer()) return false;
  }
  return true;
}

bool ListScheduler::RunTask(TaskIndex index) {
  const Task& task = graph_.tasks[index];
  if (AwaitedBy(index) != nullptr) {
    WaitFor(transfer_of_[task.flow]);
    return true;
  }
  if (task.time > 0 && constraints_.max_prefetch_distance) {
    if (!WaitForDistantTransfers()) return false;
    ++timed_ops_;
  }
  draft_.work += task.time;
  if (task.kind == TaskKind::kOp) compute_done_ += task.time;
  ledger_.Run(index);
  Emit(index);
  return true;
}

}  // namespace dovetail::internal::overlap
