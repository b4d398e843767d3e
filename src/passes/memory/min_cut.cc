#include "passes/memory/min_cut.h"

#include <algorithm>
#include <vector>

#include "passes/memory/closure.h"

namespace dovetail::internal::memory {
namespace {

constexpr int64_t kPassesPerCut = 3;  // Over the problem, besides the flow.

struct Placement {
  int32_t node;
  int32_t side;  // kDone or kPending.
};

// For each node: kDone if it must run before `pin`, kPending if it cannot, and a number from 0 if
// it may go to either side. `also` is independent of `pin`, or is `pin` itself.
std::vector<int32_t> Sides(const Problem& problem, int32_t pin, Placement also) {
  std::vector<int32_t> side(problem.size());
  side[also.node] = also.side;
  side[pin] = kPending;
  for (int32_t node = problem.size() - 1; node >= 0; --node) {
    if (side[node] != kDone && node != pin) continue;
    for (const int32_t other : problem.predecessors[node]) side[other] = kDone;
  }
  int32_t movable = 0;
  for (int32_t node = 0; node < problem.size(); ++node) {
    if (side[node] == 0) side[node] = movable++;
    if (side[node] != kPending) continue;
    for (const int32_t other : problem.successors[node]) side[other] = kPending;
  }
  return side;
}

// A vertex for each node, which weighs what running it saves, and one for each shared storage,
// which needs all its holders.
ClosureProblem Savings(const Problem& movable, int32_t now_before) {
  ClosureProblem savings;
  for (int32_t node = 0; node < movable.size(); ++node) {
    savings.weights.push_back(-movable.net[node]);
    for (const int32_t other : movable.predecessors[node]) savings.needs.emplace_back(node, other);
  }
  for (int32_t shared = 0; shared < movable.holders.size(); ++shared) {
    savings.weights.push_back(movable.shared_bytes[shared]);
    for (const int32_t holder : movable.holders[shared]) {
      savings.needs.emplace_back(movable.size() + shared, holder);
    }
  }
  savings.preferred.assign(now_before, true);
  savings.preferred.resize(savings.weights.size());
  return savings;
}

Cut CutBetween(const Problem& problem, int32_t pin, const std::vector<int32_t>& side,
               Budget& budget) {
  budget.Spend(kPassesPerCut * problem.extent());
  const auto movable_up_to = [&](int32_t end) {
    return std::count_if(side.begin(), side.begin() + end, [](int32_t s) { return s >= 0; });
  };
  const Problem movable = Regroup(problem, side, movable_up_to(problem.size()));
  const Closure before = HeaviestClosure(Savings(movable, movable_up_to(pin)), budget);

  Cut cut;
  Order after = {pin};
  for (int32_t node = 0; node < problem.size(); ++node) {
    if (side[node] == kDone || (side[node] >= 0 && before.members[side[node]])) {
      cut.order.push_back(node);
    } else if (node != pin) {
      after.push_back(node);
    }
  }
  cut.place = Count(cut.order);
  cut.order.insert(cut.order.end(), after.begin(), after.end());
  cut.level = movable.base - before.weight + problem.spike[pin];
  return cut;
}

}  // namespace

Cut MinimumCut(const Problem& problem, int32_t pin, Budget& budget) {
  return CutBetween(problem, pin, Sides(problem, pin, {pin, kPending}), budget);
}

int64_t BoundOfRivals(const Problem& problem, int32_t a, int32_t b, Budget& budget) {
  if (Sides(problem, a, {a, kPending})[b] < 0) return 0;
  const auto level = [&](int32_t pin, Placement rival) {
    return CutBetween(problem, pin, Sides(problem, pin, rival), budget).level;
  };
  const auto bound_in_turn = [&](int32_t first, int32_t second) {
    const int64_t first_level = level(first, {second, kPending});
    return std::max(first_level, level(second, {first, kDone}));
  };
  const int64_t with_a_first = bound_in_turn(a, b);
  return std::min(with_a_first, bound_in_turn(b, a));
}

}  // namespace dovetail::internal::memory
