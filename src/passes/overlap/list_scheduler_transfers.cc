// How the list scheduler starts transfers, forms buckets and waits.

#include <algorithm>

#include "passes/overlap/list_scheduler.h"

namespace dovetail::internal::overlap {

bool ListScheduler::TryLaunch(const Launch& launch) {
  const Flow& first = graph_.flows[launch.first];
  const int64_t began = draft_.work;
  const int32_t first_member = Count(draft_.members);
  // Under a cap, a wait must be there to call on when room is needed.
  const bool can_be_capped = WaitsFreely(first) || first.start == oldest_;
  if (caps_in_flight_ && !(can_be_capped && MakeRoomInFlight(first))) return false;
  // What is not urgent runs no feeder unless the rest fits too.
  if (launch.first_reserve > 0 &&
      !ledger_.HasRoomUntil(first.start, PendingBytes(first) + launch.first_reserve)) {
    return false;
  }
  if (!Admit(launch.first, launch.reserve)) return false;
  Staging staging = Staging().With(graph_, first);
  if (!caps_in_flight_ || WaitsFreely(first)) Grow(launch, staging);
  Send(first_member, staging);
  planner_.NotePreparation(launch.first, draft_.work - began);
  return true;
}

// What the collective's feeders and its start have yet to allocate.
int64_t ListScheduler::PendingBytes(const Flow& flow) const {
  int64_t bytes = ledger_.rise(flow.start);
  for (TaskIndex feeder = flow.first_task; feeder != flow.start;
       feeder = graph_.successors[feeder][0]) {
    bytes += ledger_.rise(feeder);
  }
  return bytes;
}

// Runs the collective's feeders and takes it into the transfer that is being formed, if all fits.
bool ListScheduler::Admit(FlowIndex index, int64_t reserve) {
  const Flow& flow = graph_.flows[index];
  for (TaskIndex feeder = flow.first_task; feeder != flow.start;
       feeder = graph_.successors[feeder][0]) {
    if (progress_[feeder] == Progress::kDone) continue;
    if (!MakeRoomFor(feeder, 0) || !RunTask(feeder)) return false;
  }
  if (!MakeRoomFor(flow.start, reserve)) return false;
  ledger_.Run(flow.start);
  planner_.MarkStarted(index);
  transfer_of_[index] = Count(draft_.transfers);
  draft_.members.push_back(index);
  // A collective that follows this start may still join it. All else must follow the whole bucket.
  for (TaskIndex next : graph_.successors[flow.start]) {
    if (graph_.tasks[next].kind == TaskKind::kStart) Unblock(next);
  }
  return true;
}

void ListScheduler::Grow(const Launch& launch, Staging& staging) {
  const Family& family = graph_.families[graph_.flows[launch.first].family];
  const bool unpacks = family.kind == CollectiveKind::kAllGather;
  int64_t max_bytes = launch.max_bytes;
  if (constraints_.max_bytes_in_flight) {
    max_bytes = std::min(max_bytes, constraints_.max_bytes_in_flight->count() - bytes_in_flight_);
  }
  if (max_bytes < 0) return;
  for (FlowIndex next; (next = planner_.NextCompanion(launch.first)) != kNone;) {
    const Flow& flow = graph_.flows[next];
    if (staging.bytes + flow.bytes > max_bytes || (caps_in_flight_ && !WaitsFreely(flow))) return;
    const Staging grown = staging.With(graph_, flow);
    const int64_t pending = PendingBytes(flow);
    while (!ledger_.HasRoomUntil(flow.start, pending + launch.reserve) ||
           (family.copies && !grown.Fits(ledger_, unpacks, pending))) {
      if (!RetireEndedTransfer()) return;
    }
    if (!Admit(next, 0)) return;
    staging = grown;
  }
}

void ListScheduler::Send(int32_t first_member, const Staging& staging) {
  const Flow& first = graph_.flows[draft_.members[first_member]];
  const Family& family = graph_.families[first.family];
  const GraphInfo& info = graph_.graph->info();
  Draft::Transfer& transfer = draft_.transfers.emplace_back(
      Draft::Transfer{.first_member = first_member,
                      .member_count = Count(draft_.members) - first_member,
                      .queue = first.queue,
                      .lead_wait = staging.lead_wait,
                      .bytes = staging.bytes,
                      .latency = first.latency,
                      .duration = first.duration});
  const absl::Span<const FlowIndex> members = draft_.MembersOf(transfer);
  if (members.size() > 1) transfer.duration = family.curve->At(Bytes(staging.bytes)).count();
  if (members.size() > 1 && family.copies) {
    ledger_.Pack(members, staging.lead_wait);
    draft_.work += info.copy_cost.At(Bytes(staging.sent)).count();
    if (family.kind == CollectiveKind::kAllGather) {
      transfer.unpack_time = info.copy_cost.At(Bytes(staging.received)).count();
    }
  }
  if (!constraints_.must_stay_hidden.empty()) {
    transfer.may_stall = std::any_of(members.begin(), members.end(), [&](FlowIndex member) {
      return !constraints_.must_stay_hidden[member];
    });
  }
  for (FlowIndex member : members) Emit(graph_.flows[member].start);
  draft_.work += info.launch_time.count();
  draft_.events.push_back({draft_.work, Count(draft_.transfers) - 1, false});
  AdvanceNetwork();
  network_.Enqueue(transfer.queue, Percent(transfer.latency, clock_percent_),
                   Percent(transfer.duration, clock_percent_), now());
  ++transfers_in_flight_;
  bytes_in_flight_ += transfer.bytes;
  timed_ops_at_start_.push_back(timed_ops_);
}

// Whether only its start and its transfer hold up its wait. Its start has not been emitted.
bool ListScheduler::WaitsFreely(const Flow& flow) const {
  return flow.wait != kNone && blockers_[flow.wait] == 2;
}

// Whether only its transfer, if that, holds up its lead wait.
bool ListScheduler::CanWaitFor(const Draft::Transfer& transfer) const {
  const TaskIndex wait = transfer.lead_wait;
  if (wait == kNone || progress_[wait] == Progress::kDone) return false;
  const int32_t own_blockers = network_.HasEnded(transfer_of_[graph_.tasks[wait].flow]) ? 0 : 1;
  return blockers_[wait] == own_blockers && ledger_.rise(wait) <= ledger_.room_now();
}

// The transfer of a wait, unless another member's wait has dealt with it.
Draft::Transfer* ListScheduler::AwaitedBy(TaskIndex task) {
  if (graph_.tasks[task].kind != TaskKind::kWait) return nullptr;
  Draft::Transfer& transfer = draft_.transfers[transfer_of_[graph_.tasks[task].flow]];
  return progress_[transfer.lead_wait] == Progress::kDone ? nullptr : &transfer;
}

// The ledger has the bucket's staging memory at the lead wait, so no other may run without it.
void ListScheduler::ReleaseWaits(Draft::Transfer& transfer) {
  if (std::exchange(transfer.waits_released, true)) return;
  for (FlowIndex member : draft_.MembersOf(transfer)) {
    if (graph_.flows[member].wait != transfer.lead_wait) Unblock(graph_.flows[member].wait);
  }
}

// Runs the lead wait, and those of the other members that nothing else holds up.
void ListScheduler::WaitFor(int32_t index) {
  Draft::Transfer& transfer = draft_.transfers[index];
  for (AdvanceNetwork(); !network_.HasEnded(index); AdvanceNetwork()) {
    stalled_ = network_.next_event() - draft_.work;
  }
  ReleaseWaits(transfer);
  draft_.events.push_back({draft_.work, index, true});
  draft_.work += transfer.unpack_time;
  --transfers_in_flight_;
  bytes_in_flight_ -= transfer.bytes;
  const auto run = [&](FlowIndex member) {
    const TaskIndex wait = graph_.flows[member].wait;
    if (progress_[wait] != Progress::kReady) return false;
    ledger_.Run(wait);
    Emit(wait);
    return true;
  };
  const absl::Span<const FlowIndex> members = draft_.MembersOf(transfer);
  // Only the earliest wait can stall, so it is one that did before, if there is one.
  if (!constraints_.must_stay_hidden.empty()) {
    transfer.may_stall = std::any_of(members.begin(), members.end(), [&](FlowIndex member) {
      return !constraints_.must_stay_hidden[member] && run(member);
    });
  }
  for (FlowIndex member : members) run(member);
}

// Frees memory at no cost in time, by waiting for a transfer that has ended.
bool ListScheduler::RetireEndedTransfer() {
  while (retired_ < ended_.size()) {
    const int32_t index = ended_[retired_++];
    const Draft::Transfer& transfer = draft_.transfers[index];
    if (transfer.unpack_time > 0 || !CanWaitFor(transfer)) continue;
    WaitFor(index);
    return true;
  }
  return false;
}

bool ListScheduler::MakeRoomInFlight(const Flow& flow) {
  while (transfers_in_flight_ >= constraints_.max_transfers_in_flight.value_or(INT32_MAX) ||
         Bytes(bytes_in_flight_ + flow.bytes) >
             constraints_.max_bytes_in_flight.value_or(Bytes(INT64_MAX))) {
    if (!RetireEndedTransfer()) return false;
  }
  return true;
}

// Before a timed op: waits for the transfers that it would put too far from their waits.
bool ListScheduler::WaitForDistantTransfers() {
  for (; first_unwaited_ < Count(draft_.transfers); ++first_unwaited_) {
    const Draft::Transfer& transfer = draft_.transfers[first_unwaited_];
    if (transfer.lead_wait == kNone || progress_[transfer.lead_wait] == Progress::kDone) continue;
    if (timed_ops_ - timed_ops_at_start_[first_unwaited_] < *constraints_.max_prefetch_distance)
      break;
    if (!CanWaitFor(transfer)) return false;
    WaitFor(first_unwaited_);
  }
  return true;
}

}  // namespace dovetail::internal::overlap
