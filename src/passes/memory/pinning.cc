#include "passes/memory/pinning.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "passes/memory/min_cut.h"

namespace dovetail::internal::memory {
namespace {

constexpr int64_t kPassesPerSplit = 3;  // Over the segment, besides its cut.
constexpr int32_t kMaxLopsidedSplits = 2;

// The nodes between two pins, numbered as they stand.
struct Segment {
  Problem problem;
  int32_t begin = 0;  // Its place in the whole order.
  int64_t peak = 0;
  int32_t peak_node = 0;
  int32_t lopsided_splits = 0;  // In a row, that led to it.

  friend bool operator<(const Segment& a, const Segment& b) {
    return std::pair(a.peak, a.begin) < std::pair(b.peak, b.begin);
  }
};

// A peak that comes of many misplaced nodes would lose them one split at a time. A cut in the
// middle of the longest path sorts them all to their sides, and halves the work that is left.
int32_t ChoosePin(const Segment& segment) {
  if (segment.lopsided_splits < kMaxLopsidedSplits) return segment.peak_node;
  const Order path = LongestPath(segment.problem);
  return path[path.size() / 2];
}

class Pinner {
 public:
  Pinner(const Order& order, int64_t floor, Budget& budget)
      : result_{.order = order}, floor_(floor), budget_(budget) {}

  Pinning Run(const Problem& problem, int32_t node, int64_t ceiling) && {
    const Order& order = result_.order;
    const int32_t place = std::find(order.begin(), order.end(), node) - order.begin();
    result_.highest_pin = node;
    const int64_t reserve = budget_.left() / 2;  // One bad start must not starve the others.
    result_.bound = Split({.problem = Window(problem, order, 0, problem.size())}, place);
    while (!heap_.empty() && heap_.front().peak > floor_ && floor_ < ceiling &&
           budget_.left() > reserve && !budget_.exhausted()) {
      std::pop_heap(heap_.begin(), heap_.end());
      const Segment segment = std::move(heap_.back());
      heap_.pop_back();
      Split(segment, ChoosePin(segment));
    }
    return std::move(result_);
  }

 private:
  // Returns the level of the pin.
  int64_t Split(const Segment& segment, int32_t pin) {
    const int32_t size = segment.problem.size();
    budget_.Spend(kPassesPerSplit * segment.problem.extent());
    const Cut cut = MinimumCut(segment.problem, pin, budget_);
    Rearrange(result_.order, segment.begin, cut.order);
    if (cut.level > floor_) {
      floor_ = cut.level;
      result_.highest_pin = result_.order[segment.begin + cut.place];
    }
    const std::vector<int64_t> levels = Levels(segment.problem, cut.order);
    for (const auto& [begin, end] : {std::pair(0, cut.place), std::pair(cut.place + 1, size)}) {
      const auto peak = std::max_element(levels.begin() + begin, levels.begin() + end);
      if (begin == end || *peak <= floor_) continue;
      const bool lopsided = end - begin > size - size / 4;
      heap_.push_back({.problem = Window(segment.problem, cut.order, begin, end),
                       .begin = segment.begin + begin,
                       .peak = *peak,
                       .peak_node = static_cast<int32_t>(peak - levels.begin()) - begin,
                       .lopsided_splits = lopsided ? segment.lopsided_splits + 1 : 0});
      std::push_heap(heap_.begin(), heap_.end());
    }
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
