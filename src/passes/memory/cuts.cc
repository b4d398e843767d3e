#include "passes/memory/cuts.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>
#include <utility>
#include <vector>

#include "passes/memory/closure.h"

namespace dovetail::internal::memory {
namespace {

// Passes over a segment that splitting it takes, besides the flow.
constexpr int64_t kPassesPerSplit = 6;

struct Cut {
  Order order;        // The nodes before the pin, the pin, and the rest; each side as listed.
  int32_t place = 0;  // Of the pin.
  int64_t level = 0;
};

// For each node: kDone for an ancestor of `pin`, kPending for it and its descendants, and a number
// from 0 for the others, which may go to either side.
std::vector<int32_t> Sides(const Problem& problem, int32_t pin) {
  std::vector<int32_t> side(problem.size());
  side[pin] = kPending;
  for (int32_t node = pin; node >= 0; --node) {
    if (side[node] == 0) continue;
    for (const int32_t other : problem.predecessors[node]) side[other] = kDone;
  }
  for (int32_t node = pin; node < problem.size(); ++node) {
    if (side[node] == 0) continue;
    for (const int32_t other : problem.successors[node]) side[other] = kPending;
  }
  int32_t count = 0;
  for (int32_t& entry : side) {
    if (entry == 0) entry = count++;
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

Cut MinimumCut(const Problem& problem, int32_t pin, Budget& budget) {
  const std::vector<int32_t> side = Sides(problem, pin);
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

// The nodes between two pins, numbered as they stand.
struct Segment {
  Problem problem;
  int32_t begin = 0;  // Its place in the whole order.
  int32_t depth = 0;
  int64_t peak = 0;
  int32_t next_pin = 0;

  friend bool operator<(const Segment& a, const Segment& b) {
    return std::pair(a.peak, a.begin) < std::pair(b.peak, b.begin);
  }
};

// The highest node, and of several the most central. Deep down, where the peaks have been lying
// at the ends, it looks in the middle half first: that keeps the total at O(n log n).
int32_t ChoosePin(const std::vector<int64_t>& levels, int32_t depth, int64_t floor) {
  constexpr int32_t kDeep = 8;
  const int32_t size = Count(levels);
  const auto merit = [&](int32_t node) {
    const int32_t off_centre = std::abs(node - size / 2);
    const bool balances = depth >= kDeep && off_centre <= size / 4 && levels[node] > floor;
    return std::tuple(balances, levels[node], -off_centre);
  };
  int32_t pin = 0;
  for (int32_t node = 1; node < size; ++node) {
    if (merit(node) > merit(pin)) pin = node;
  }
  return pin;
}

class Pinner {
 public:
  Pinner(const Order& order, int64_t floor, Budget& budget)
      : result_{.order = order}, floor_(floor), budget_(budget) {}

  Pinning Run(const Problem& problem, int32_t node, int64_t ceiling) && {
    const Order& order = result_.order;
    const int32_t place = std::find(order.begin(), order.end(), node) - order.begin();
    result_.highest_pin = node;
    result_.bound =
        Split({.problem = Window(problem, order, 0, problem.size()), .next_pin = place});
    while (!heap_.empty() && heap_.front().peak > floor_ && floor_ < ceiling &&
           !budget_.exhausted()) {
      std::pop_heap(heap_.begin(), heap_.end());
      const Segment segment = std::move(heap_.back());
      heap_.pop_back();
      Split(segment);
    }
    return std::move(result_);
  }

 private:
  // Returns the level of the pin.
  int64_t Split(const Segment& segment) {
    budget_.Spend(kPassesPerSplit * segment.problem.extent());
    const Cut cut = MinimumCut(segment.problem, segment.next_pin, budget_);
    Rearrange(result_.order, segment.begin, cut.order);
    if (cut.level > floor_) {
      floor_ = cut.level;
      result_.highest_pin = result_.order[segment.begin + cut.place];
    }
    const std::vector<int64_t> levels = Levels(segment.problem, cut.order);
    const auto queue = [&](int32_t begin, int32_t end) {
      const std::vector<int64_t> part(levels.begin() + begin, levels.begin() + end);
      const int64_t peak = part.empty() ? floor_ : *std::max_element(part.begin(), part.end());
      if (peak <= floor_) return;
      heap_.push_back({.problem = Window(segment.problem, cut.order, begin, end),
                       .begin = segment.begin + begin,
                       .depth = segment.depth + 1,
                       .peak = peak,
                       .next_pin = ChoosePin(part, segment.depth, floor_)});
      std::push_heap(heap_.begin(), heap_.end());
    };
    queue(0, cut.place);
    queue(cut.place + 1, segment.problem.size());
    return cut.level;
  }

  Pinning result_;
  int64_t floor_;
  Budget& budget_;
  std::vector<Segment> heap_;
};

}  // namespace

Pinning PinAtCuts(const Problem& problem, const Order& order, int32_t node, int64_t floor,
                  int64_t ceiling, Budget& budget) {
  return Pinner(order, floor, budget).Run(problem, node, ceiling);
}

}  // namespace dovetail::internal::memory
