#include "dovetail/passes/streams.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dovetail/analysis/fingerprint.h"
#include "dovetail/analysis/memory_timeline.h"
#include "ir/input_bytes.h"
#include "ir/limits.h"
#include "ir/status.h"
#include "passes/memory/lowest_peak.h"
#include "passes/streams/arena.h"
#include "passes/streams/events.h"
#include "passes/streams/lifetimes.h"
#include "passes/streams/list_scheduler.h"
#include "passes/streams/precedence.h"
#include "passes/streams/rationing.h"

namespace dovetail {
namespace internal {
namespace {

// No more than 100 ops run at once, and every clock is as wide as the streams.
constexpr int kMaxUsefulStreams = 128;
constexpr Bytes kMaxAlignment = GiB(1);

constexpr std::array kSequencings{Sequencing::kUrgentChains, Sequencing::kUrgentBegins,
                                  Sequencing::kUrgentEnds, Sequencing::kGivenOrder};
// From hasty to thrifty.
constexpr std::array<Prices, 5> kPrices{{{.delay = 32, .sync = 8},
                                         {.delay = 4, .sync = 16},
                                         {.delay = 8, .sync = 64},
                                         {.delay = 2, .sync = 96},
                                         {.delay = 0, .sync = 160}}};

// A plan and what it is judged by.
struct Candidate {
  Plan plan{};
  Nanoseconds step{};
  Bytes arena{};
};

// A percent of the step is worth this many percent of the syncs, or of the arena.
constexpr int kSyncsPerStep = 50;
constexpr int kArenaPerStep = 20;

// By how many millionths of the larger one `a` exceeds `b`.
int64_t Excess(int64_t a, int64_t b) {
  return a == b ? 0 : static_cast<int64_t>(Wide{a - b} * 1'000'000 / std::max(a, b));
}

bool Beats(const Candidate& a, const Candidate& b) {
  const int64_t step = Excess(a.step.count(), b.step.count());
  const int64_t syncs = Excess(Count(a.plan.syncs), Count(b.plan.syncs));
  const int64_t arena = Excess(a.arena.count(), b.arena.count());
  return step + syncs / kSyncsPerStep + arena / kArenaPerStep < 0;
}

absl::Status CheckOptions(const StreamOptions& options) {
  if (options.streams < 1) return BadInput("streams must be 1 or more, not {}", options.streams);
  if (options.memory_limit && *options.memory_limit < Bytes()) {
    return BadInput("the memory limit is negative: {}", options.memory_limit->count());
  }
  if (options.alignment < kArenaAlignment || options.alignment > kMaxAlignment ||
      options.alignment.count() % kArenaAlignment.count() != 0) {
    return BadInput("the alignment must be a multiple of {}, up to {}, not {}",
                    kArenaAlignment.count(), FormatBytes(kMaxAlignment), options.alignment.count());
  }
  return absl::OkStatus();
}

class StreamSearch {
 public:
  StreamSearch(const Graph& graph, const StreamOptions& options, Nanoseconds listed_step)
      : graph_(graph),
        options_(options),
        users_(graph),
        inputs_(TotalInputBytes(graph)),
        room_(options.memory_limit.value_or(Bytes(4 * kMaxTotal)) - inputs_),
        listed_step_(listed_step) {}

  absl::StatusOr<Plan> Run() && {
    const Plan listed = ListedOrder(graph_);
    Offer({.plan = listed, .step = listed_step_}, Pack(listed, Packing::kQuick));
    DOVETAIL_ASSIGN_OR_RETURN(std::vector<NodeId> by_time, Spread(listed.order, nullptr));
    if (cramped_) {
      if (!by_time.empty()) DOVETAIL_RETURN_IF_ERROR(SpreadInRoom(by_time));
      DOVETAIL_RETURN_IF_ERROR(SpreadInRoom(listed.order));
    }
    if (!best_) DOVETAIL_RETURN_IF_ERROR(SpreadLowestPeak());
    if (!best_) return OverLimit();

    Arena tighter = Pack(best_->plan, Packing::kThorough);
    if (tighter.bytes < best_->arena) best_->plan.offsets = std::move(tighter.offsets);
    return std::move(best_->plan);
  }

 private:
  Arena Pack(const Plan& plan, Packing packing) const {
    return PackArena(graph_, HappensBefore(graph_, plan).LifetimesOf(graph_, users_),
                     options_.alignment, packing);
  }

  void Offer(Candidate candidate, Arena arena) {
    candidate.arena = arena.bytes;
    if (arena.bytes > room_) {
      cramped_ = true;
      if (!closest_ || arena.bytes < closest_->arena) closest_ = std::move(candidate);
      return;
    }
    // No saving makes up for a step that is longer than the listed order's.
    const bool slow = candidate.step > listed_step_;
    if (best_ && (slow != (best_->step > listed_step_) ? slow : !Beats(candidate, *best_))) return;
    candidate.plan.offsets = std::move(arena.offsets);
    best_ = std::move(candidate);
  }

  // Offers the best draft of each sequencing, with the arena if one is given. Returns the nodes as
  // they begin in the fastest.
  absl::StatusOr<std::vector<NodeId>> Spread(const std::vector<NodeId>& order, const Arena* arena) {
    std::vector<NodeId> by_time;
    if (options_.streams == 1) return by_time;
    std::vector<Edge> edges;
    if (options_.keep_collective_order) edges = CollectiveOrderEdges(graph_);
    if (arena != nullptr) {
      const std::vector<Edge> reuse = ReuseEdges(graph_, users_, order, *arena);
      edges.insert(edges.end(), reuse.begin(), reuse.end());
    }
    const Precedence precedence = MakePrecedence(graph_, order, edges);
    Nanoseconds fastest;
    for (const Sequencing sequencing : kSequencings) {
      const Lists<NodeId> runs = SequenceRuns(precedence, sequencing);
      std::optional<Candidate> chosen;
      std::vector<Nanoseconds> begins;
      for (const Prices& prices : kPrices) {
        DOVETAIL_RETURN_IF_ERROR(CheckCancelled(options_.cancel));
        Draft draft = ListSchedule(graph_, precedence, runs,
                                   std::min(options_.streams, kMaxUsefulStreams), prices);
        Candidate candidate{.plan = std::move(draft.plan), .step = draft.step};
        if (chosen && !Beats(candidate, *chosen)) continue;
        chosen = std::move(candidate);
        begins = std::move(draft.begins);
      }
      NumberEvents(chosen->plan, options_.reuse_events);
      DOVETAIL_ASSIGN_OR_RETURN(const Score score, Simulate(graph_, chosen->plan));
      chosen->step = score.step;
      if (by_time.empty() || score.step < fastest) {
        fastest = score.step;
        by_time = chosen->plan.order;
        std::stable_sort(by_time.begin(), by_time.end(),
                         [&](NodeId a, NodeId b) { return begins[a.index()] < begins[b.index()]; });
      }
      Arena layout = arena != nullptr ? *arena : Pack(chosen->plan, Packing::kQuick);
      Offer(*std::move(chosen), std::move(layout));
    }
    return by_time;
  }

  // Lays the arena out for `order` first, and spreads the nodes as far as that allows.
  absl::Status SpreadInRoom(const std::vector<NodeId>& order) {
    DOVETAIL_RETURN_IF_ERROR(CheckCancelled(options_.cancel));
    const Arena arena = RationArena(graph_, users_, order, room_, options_.alignment);
    Plan serial{.order = order};
    DOVETAIL_ASSIGN_OR_RETURN(const Score score, Simulate(graph_, serial));
    Offer({.plan = std::move(serial), .step = score.step}, arena);
    return arena.bytes <= room_ ? Spread(order, &arena).status() : absl::OkStatus();
  }

  absl::Status SpreadLowestPeak() {
    DOVETAIL_ASSIGN_OR_RETURN(
        const LowPeakOrder lowest,
        LowestPeakOrder(graph_, {.keep_collective_order = options_.keep_collective_order,
                                 .cancel = options_.cancel}));
    return SpreadInRoom(lowest.order);
  }

  absl::Status OverLimit() const {
    DOVETAIL_ASSIGN_OR_RETURN(const MemoryTimeline memory, ProfileMemory(graph_, closest_->plan));
    std::string largest;
    for (const Buffer& buffer : absl::MakeSpan(memory.at_peak).subspan(0, 5)) {
      largest +=
          fmt::format("{} \"{}\" ({})", largest.empty() ? "; the largest at its peak are" : ",",
                      graph_.storage_name(buffer.storage), FormatBytes(buffer.bytes));
    }
    const Bytes least = closest_->arena + inputs_;
    return LimitNotMet(
        "no plan found within the memory limit of {}: the smallest takes {} ({} bytes), as an "
        "arena "
        "of {} and inputs of {}{}",
        FormatBytes(*options_.memory_limit), FormatBytes(least), least.count(),
        FormatBytes(closest_->arena), FormatBytes(inputs_), largest);
  }

  const Graph& graph_;
  const StreamOptions& options_;
  const StorageUsers users_;
  const Bytes inputs_;
  const Bytes room_;  // For the arena.
  const Nanoseconds listed_step_;

  std::optional<Candidate> best_;
  bool cramped_ = false;              // The limit has cost a candidate its place.
  std::optional<Candidate> closest_;  // The smallest of those.
};

}  // namespace
}  // namespace internal

absl::StatusOr<StreamResult> AssignStreams(const Graph& graph, const StreamOptions& options) {
  DOVETAIL_RETURN_IF_ERROR(internal::CheckOptions(options));
  DOVETAIL_RETURN_IF_ERROR(internal::CheckCancelled(options.cancel));
  StreamResult result;
  DOVETAIL_ASSIGN_OR_RETURN(result.before, Simulate(graph, ListedOrder(graph)));
  DOVETAIL_ASSIGN_OR_RETURN(result.plan,
                            internal::StreamSearch(graph, options, result.before.step).Run());
  DOVETAIL_ASSIGN_OR_RETURN(result.after, Simulate(graph, result.plan));
  DOVETAIL_ASSIGN_OR_RETURN(result.fingerprint, Fingerprint(graph, result.plan));
  for (const int stream : result.plan.streams)
    result.streams = std::max(result.streams, stream + 1);
  result.memory = *result.after.arena + internal::TotalInputBytes(graph);
  return result;
}

}  // namespace dovetail
