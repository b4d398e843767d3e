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
namespace internal::streams {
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

// Huge graphs get only the prices in the middle, since each draft costs more once they outgrow the
// caches.
absl::Span<const Prices> PricesFor(const Graph& graph) {
  const int32_t nodes = graph.nodes().size();
  const size_t left_out = nodes > 300'000 ? 2 : nodes > 30'000 ? 1 : 0;
  return absl::MakeConstSpan(kPrices).subspan(left_out, kPrices.size() - 2 * left_out);
}

struct Candidate : Draft {
  Bytes arena{};
};

// What breaks near ties: a sync counts for a sixteenth more than it takes, and a percent of the
// step is worth twenty of the arena.
constexpr int kSyncSurchargeDivisor = 16;
constexpr int kArenaPerStep = 20;

// By how many billionths of the larger one `a` exceeds `b`.
template <typename Unit>
int64_t Excess(Quantity<Unit> a, Quantity<Unit> b) {
  if (a == b) return 0;
  return static_cast<int64_t>(Wide{(a - b).count()} * 1'000'000'000 / std::max(a, b).count());
}

bool Beats(const Candidate& a, const Candidate& b, Nanoseconds sync_time) {
  const auto charged = [&](const Candidate& candidate) {
    return candidate.step + sync_time * Count(candidate.plan.syncs) / kSyncSurchargeDivisor;
  };
  const int64_t excess = Excess(charged(a), charged(b)) + Excess(a.arena, b.arena) / kArenaPerStep;
  return excess != 0 ? excess < 0 : a.plan.syncs.size() < b.plan.syncs.size();
}

std::vector<NodeId> OrderByTime(const Draft& draft) {
  std::vector<NodeId> order = draft.plan.order;
  std::stable_sort(order.begin(), order.end(), [&](NodeId a, NodeId b) {
    return draft.begins[a.index()] < draft.begins[b.index()];
  });
  return order;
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
    Offer({{.plan = listed, .step = listed_step_}}, PackQuickly(listed));
    DOVETAIL_ASSIGN_OR_RETURN(std::vector<NodeId> by_time, Spread(listed.order, nullptr));
    if (closest_) {
      if (!by_time.empty()) DOVETAIL_RETURN_IF_ERROR(SpreadInRoom(by_time));
      DOVETAIL_RETURN_IF_ERROR(SpreadInRoom(listed.order));
    }
    if (!best_) DOVETAIL_RETURN_IF_ERROR(SpreadLowestPeak());
    if (!best_) return OverLimit();

    Arena tighter =
        PackTightly(graph_, LifetimesIn(best_->plan), options_.alignment, /*enough=*/Bytes());
    if (tighter.bytes < best_->arena) best_->plan.offsets = std::move(tighter.offsets);
    return std::move(best_->plan);
  }

 private:
  Lifetimes LifetimesIn(const Plan& plan) const {
    return HappensBefore(graph_, plan).LifetimesOf(graph_, users_);
  }
  Arena PackQuickly(const Plan& plan) const {
    return PackArena(graph_, LifetimesIn(plan), options_.alignment, kQuickPacking);
  }

  // No saving makes up for a step that is longer than the listed order's.
  bool Improves(const Candidate& candidate) const {
    const bool slow = candidate.step > listed_step_;
    if (slow != (best_->step > listed_step_)) return !slow;
    return Beats(candidate, *best_, graph_.info().sync_time);
  }

  void Offer(Candidate candidate, Arena arena) {
    candidate.arena = arena.bytes;
    if (arena.bytes > room_) {
      if (!closest_ || arena.bytes < closest_->arena) closest_ = std::move(candidate);
      return;
    }
    if (best_ && !Improves(candidate)) return;
    candidate.plan.offsets = std::move(arena.offsets);
    best_ = std::move(candidate);
  }

  // The best of the drafts at each set of prices, with its simulated step.
  absl::StatusOr<Candidate> BestDraft(const Precedence& precedence, Sequencing sequencing) const {
    const Lists<NodeId> runs = SequenceRuns(precedence, sequencing);
    const int streams = std::min(options_.streams, kMaxUsefulStreams);
    std::optional<Candidate> best;
    for (const Prices& prices : PricesFor(graph_)) {
      DOVETAIL_RETURN_IF_ERROR(CheckCancelled(options_.cancel));
      Candidate draft{ListSchedule(graph_, precedence, runs, streams, prices)};
      if (!best || Beats(draft, *best, graph_.info().sync_time)) best = std::move(draft);
    }
    NumberEvents(best->plan, options_.reuse_events);
    DOVETAIL_ASSIGN_OR_RETURN(const Score score, Simulate(graph_, best->plan));
    best->step = score.step;
    return *std::move(best);
  }

  // Offers a draft of each sequencing, in the arena if one is given. Returns the nodes as they
  // begin in the fastest.
  absl::StatusOr<std::vector<NodeId>> Spread(const std::vector<NodeId>& order, const Arena* arena) {
    std::vector<NodeId> by_time;
    if (options_.streams == 1) return by_time;
    std::vector<Edge> edges;
    if (arena != nullptr) edges = ReuseEdges(graph_, users_, order, *arena);
    if (options_.keep_collective_order) AddCollectiveOrder(graph_, edges);
    const Precedence precedence = MakePrecedence(graph_, order, edges);
    Nanoseconds fastest;
    for (const Sequencing sequencing : kSequencings) {
      DOVETAIL_ASSIGN_OR_RETURN(Candidate candidate, BestDraft(precedence, sequencing));
      if (by_time.empty() || candidate.step < fastest) {
        fastest = candidate.step;
        by_time = OrderByTime(candidate);
      }
      // It is not worth packing if it would lose even with no arena at all.
      if (best_ && !Improves(candidate)) continue;
      Arena layout = arena != nullptr ? *arena : PackQuickly(candidate.plan);
      Offer(std::move(candidate), std::move(layout));
    }
    return by_time;
  }

  // Lays the arena out for `order` first, and spreads the nodes as far as that allows.
  absl::Status SpreadInRoom(const std::vector<NodeId>& order,
                            Spending spending = Spending::kWhereThereIsRoom) {
    DOVETAIL_RETURN_IF_ERROR(CheckCancelled(options_.cancel));
    const Arena arena = RationArena(graph_, users_, order, room_, options_.alignment, spending);
    Plan serial{.order = order};
    DOVETAIL_ASSIGN_OR_RETURN(const Score score, Simulate(graph_, serial));
    Offer({{.plan = std::move(serial), .step = score.step}}, arena);
    return arena.bytes <= room_ ? Spread(order, &arena).status() : absl::OkStatus();
  }

  absl::Status SpreadLowestPeak() {
    DOVETAIL_ASSIGN_OR_RETURN(
        const LowPeakOrder lowest,
        LowestPeakOrder(graph_, {.keep_collective_order = options_.keep_collective_order,
                                 .cancel = options_.cancel}));
    DOVETAIL_RETURN_IF_ERROR(SpreadInRoom(lowest.order));
    // This order prefetches nothing, so all its overlap must come from the spare room.
    return best_ ? SpreadInRoom(lowest.order, Spending::kEvenly) : absl::OkStatus();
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
        "arena of {} and inputs of {}{}",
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
  std::optional<Candidate> closest_;  // The smallest of those that are over the limit.
};

}  // namespace
}  // namespace internal::streams

absl::StatusOr<StreamResult> AssignStreams(const Graph& graph, const StreamOptions& options) {
  DOVETAIL_RETURN_IF_ERROR(internal::streams::CheckOptions(options));
  DOVETAIL_RETURN_IF_ERROR(internal::CheckCancelled(options.cancel));
  StreamResult result;
  DOVETAIL_ASSIGN_OR_RETURN(result.before, Simulate(graph, ListedOrder(graph)));
  DOVETAIL_ASSIGN_OR_RETURN(
      result.plan, internal::streams::StreamSearch(graph, options, result.before.step).Run());
  DOVETAIL_ASSIGN_OR_RETURN(result.after, Simulate(graph, result.plan));
  DOVETAIL_ASSIGN_OR_RETURN(result.fingerprint, Fingerprint(graph, result.plan));
  for (const int stream : result.plan.streams)
    result.streams = std::max(result.streams, stream + 1);
  result.memory = *result.after.arena + internal::TotalInputBytes(graph);
  return result;
}

}  // namespace dovetail
